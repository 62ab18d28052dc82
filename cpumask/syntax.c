#include "cpumask/syntax.h"

#include <string.h>

#include "base/text.h"

#define SPACES " \t\r\n"
#define EXAMPLES "write it like 0-3,8 or index:0-1, core:2, available or all"

const char *const ebs_mask_mode_names[] = {
    "all", "available", "system-numbers", "available-indexes", "topology", NULL};

typedef struct {
    const char *word;
    ebs_mask_mode mode;
    ebs_cpu_level level;
} prefix;

static const prefix prefixes[] = {
    {"all", EBS_MASK_ALL, 0},
    {"available", EBS_MASK_AVAILABLE, 0},
    {"system", EBS_MASK_SYSTEM, 0},
    {"index", EBS_MASK_INDEXES, 0},
    {"core", EBS_MASK_TOPOLOGY, EBS_CPU_CORE},
    {"package", EBS_MASK_TOPOLOGY, EBS_CPU_PACKAGE},
    {"numa", EBS_MASK_TOPOLOGY, EBS_CPU_NUMA},
    {"kind", EBS_MASK_TOPOLOGY, EBS_CPU_KIND},
};

static bool takes_list(ebs_mask_mode mode)
{
    return mode != EBS_MASK_ALL && mode != EBS_MASK_AVAILABLE;
}

/* Each of the readers below also moves past the spaces that follow. */
static bool read_mark(const char **at, char mark)
{
    if (**at != mark)
        return false;
    *at += 1 + strspn(*at + 1, SPACES);
    return true;
}

static ebs_error *read_number(const char **at, unsigned *number)
{
    if (!g_ascii_isdigit(**at))
        return **at ? ebs_error_usage("expected a number at '%.20s'; " EXAMPLES, *at)
                    : ebs_error_usage("a number is missing at the end; " EXAMPLES);
    char *end;
    guint64 value = g_ascii_strtoull(*at, &end, 10);
    if (value > EBS_HIGHEST_CPU)
        return ebs_error_usage("numbers go up to %d; 'ebs cpus' lists this machine's",
                               EBS_HIGHEST_CPU);
    if (g_ascii_isalpha(*end))
        return ebs_error_usage("'%.20s' is not a decimal number; " EXAMPLES, *at);
    *number = value;
    *at = end + strspn(end, SPACES);
    return NULL;
}

/* FIRST[-LAST[:STRIDE]], as taskset has it. `named` counts the numbers of all ranges so far. */
static ebs_error *read_range(const char **at, ebs_cpuset *numbers, unsigned *named)
{
    unsigned first = 0, stride = 1;
    EBS_TRY(read_number(at, &first));
    unsigned last = first;
    if (read_mark(at, '-')) {
        EBS_TRY(read_number(at, &last));
        if (read_mark(at, ':'))
            EBS_TRY(read_number(at, &stride));
    }
    if (last < first)
        return ebs_error_usage("%u-%u runs backwards; did you mean %u-%u?", first, last, last,
                               first);
    if (stride == 0)
        return ebs_error_usage("a stride is at least 1; 0-7:2 is every second CPU");
    *named += (last - first) / stride + 1;
    if (*named > EBS_MOST_MASK_NUMBERS)
        return ebs_error_usage("it names over %d numbers, counting repeats; name each only once",
                               EBS_MOST_MASK_NUMBERS);
    if (stride == 1)
        hwloc_bitmap_set_range(numbers, first, (int)last);
    else
        for (unsigned number = first; number <= last; number += stride)
            hwloc_bitmap_set(numbers, number);
    return NULL;
}

static ebs_error *read_prefix(const char **at, const prefix **found)
{
    size_t length = strcspn(*at, ":," SPACES);
    g_autofree char *word = g_strndup(*at, length);
    const char *words[G_N_ELEMENTS(prefixes) + 1] = {0};
    *at += length + strspn(*at + length, SPACES);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        words[i] = prefixes[i].word;
        if (g_ascii_strcasecmp(word, words[i]) != 0)
            continue;
        *found = &prefixes[i];
        if (!takes_list(prefixes[i].mode))
            return **at ? ebs_error_usage("'%s' takes no list; " EXAMPLES, word) : NULL;
        if (!read_mark(at, ':'))
            return ebs_error_usage("'%s' needs a list; write it like %s:0-1", word, words[i]);
        return NULL;
    }
    g_autofree char *hint = ebs_text_suggest(word, words);
    return ebs_error_usage("unknown mode '%.40s'; %s", word, hint);
}

static ebs_error *read_mask(const char *at, ebs_mask *mask)
{
    ebs_cpuset *numbers = mask->numbers;
    unsigned named = 0;
    mask->mode = EBS_MASK_SYSTEM;
    mask->bare = !g_ascii_isalpha(*at);
    for (bool first = true; *at; first = false) {
        if (g_ascii_isalpha(*at)) {
            const prefix *found = prefixes;
            EBS_TRY(read_prefix(&at, &found));
            if (!first && found->mode != mask->mode)
                return ebs_error_usage("it mixes the modes %s and %s; keep to one",
                                       ebs_mask_mode_names[mask->mode],
                                       ebs_mask_mode_names[found->mode]);
            mask->mode = found->mode;
            if (!takes_list(mask->mode))
                return NULL;
            if (mask->mode == EBS_MASK_TOPOLOGY)
                numbers = mask->objects[found->level];
        }
        EBS_TRY(read_range(&at, numbers, &named));
        read_mark(&at, ',');
    }
    return NULL;
}

ebs_error *ebs_mask_parse(const char *text, ebs_mask **mask)
{
    text += strspn(text, SPACES);
    g_autoptr(ebs_mask) parsed = g_new0(ebs_mask, 1);
    parsed->numbers = hwloc_bitmap_alloc();
    for (int level = 0; level < EBS_CPU_LEVELS; level++)
        parsed->objects[level] = hwloc_bitmap_alloc();
    EBS_TRY(*text ? ebs_error_prefix(read_mask(text, parsed), "CPU mask '%.60s': ", text)
                  : ebs_error_usage("the CPU mask is empty; " EXAMPLES));
    *mask = g_steal_pointer(&parsed);
    return NULL;
}

void ebs_mask_free(ebs_mask *mask)
{
    if (!mask)
        return;
    hwloc_bitmap_free(mask->numbers);
    for (int level = 0; level < EBS_CPU_LEVELS; level++)
        hwloc_bitmap_free(mask->objects[level]);
    g_free(mask);
}

ebs_error *ebs_mask_compose(ebs_mask_mode mode, const char *list, char **text)
{
    const char *name = ebs_mask_mode_names[mode];
    if (!takes_list(mode)) {
        if (*list)
            return ebs_error_usage(
                "mode %s takes no list; remove '%.60s', or use mode %s", name, list,
                ebs_mask_mode_names[mode == EBS_MASK_ALL ? EBS_MASK_SYSTEM : EBS_MASK_INDEXES]);
        *text = g_strdup(name);
        return NULL;
    }
    const char *example = mode == EBS_MASK_TOPOLOGY ? "core:2-3 or numa:1" : "0-3,8";
    if (!*list)
        return ebs_error_usage("the CPU mask is empty; mode %s needs a list like %s", name,
                               example);
    g_autoptr(ebs_mask) mask = NULL;
    EBS_TRY(ebs_mask_parse(list, &mask));
    if (mask->mode != mode && !(mask->bare && mode == EBS_MASK_INDEXES))
        return ebs_error_usage("'%.60s' does not go with mode %s, which needs a list like %s", list,
                               name, example);
    const char *start = mode == EBS_MASK_INDEXES ? "index:" : "system:";
    *text = g_strconcat(mask->bare ? start : "", list, NULL);
    return NULL;
}

char *ebs_mask_list(const ebs_mask *mask)
{
    if (mask->mode != EBS_MASK_TOPOLOGY)
        return ebs_cpuset_format(mask->numbers);
    GString *list = g_string_new(NULL);
    for (int level = 0; level < EBS_CPU_LEVELS; level++) {
        g_autofree char *numbers = ebs_cpuset_format(mask->objects[level]);
        if (*numbers)
            g_string_append_printf(list, "%s%s:%s", list->len ? "," : "",
                                   ebs_cpu_level_names[level], numbers);
    }
    return g_string_free(list, FALSE);
}
