#include "pmu/sysfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DEVICES "/sys/bus/event_source/devices"

char *ebs_system_path(const char *path)
{
    const char *root = g_getenv("EBS_FSROOT");
    return g_strconcat(root ? root : "", path, NULL);
}

char *ebs_system_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    g_autofree char *rooted = ebs_system_path(path);
    char *text = NULL;
    return g_file_get_contents(rooted, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

int64_t ebs_sysctl(const char *name, int64_t otherwise)
{
    g_autofree char *text = ebs_system_text("/proc/sys/kernel/%s", name);
    return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}

char *ebs_sysfs_pmu_text(const char *pmu, const char *folder, const char *name)
{
    return ebs_system_text(DEVICES "/%s/%s/%s", pmu, folder, name);
}

int64_t ebs_sysfs_pmu_type(const char *pmu)
{
    g_autofree char *text = ebs_sysfs_pmu_text(pmu, ".", "type");
    return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Names with a dot, such as "energy-pkg.scale", describe another entry. */
static GStrv list_folder(const char *pmu, const char *folder)
{
    g_autofree char *path = g_build_filename(DEVICES, pmu, folder, NULL);
    g_autofree char *rooted = ebs_system_path(path);
    g_autoptr(GDir) directory = g_dir_open(rooted, 0, NULL);
    GPtrArray *names = g_ptr_array_new();
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (!pmu || !strchr(name, '.'))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, by_name);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

GStrv ebs_sysfs_pmus(void)
{
    return list_folder(NULL, NULL);
}

GStrv ebs_sysfs_events(const char *pmu)
{
    return list_folder(pmu, "events");
}

static long first_cpu(const ebs_core_pmu *core)
{
    return core->cpus ? strtol(core->cpus, NULL, 10) : 0;
}

static int by_first_cpu(const void *a, const void *b)
{
    return (int)(first_cpu(a) - first_cpu(b));
}

/* A core PMU is called "cpu" or lists its CPUs in "cpus"; the others have "cpumask" or neither. */
static GArray *find_core_pmus(void)
{
    GArray *cores = g_array_new(FALSE, FALSE, sizeof(ebs_core_pmu));
    g_auto(GStrv) pmus = ebs_sysfs_pmus();
    for (char **pmu = pmus; *pmu; pmu++) {
        if (g_str_has_prefix(*pmu, "uncore_"))
            continue;
        g_autofree char *cpus = ebs_sysfs_pmu_text(*pmu, ".", "cpus");
        if (cpus ? !*cpus : !g_str_equal(*pmu, "cpu"))
            continue;
        ebs_core_pmu core = {g_strdup(*pmu), (uint32_t)ebs_sysfs_pmu_type(*pmu), g_strdup(cpus)};
        g_array_append_val(cores, core);
    }
    g_array_sort(cores, by_first_cpu);
    return cores;
}

const GArray *ebs_core_pmus(void)
{
    static GArray *cores;
    if (g_once_init_enter(&cores))
        g_once_init_leave(&cores, find_core_pmus());
    return cores;
}

const ebs_core_pmu *ebs_core_pmu_named(const char *name)
{
    const GArray *cores = ebs_core_pmus();
    for (guint i = 0; i < cores->len; i++)
        if (g_str_equal(g_array_index(cores, ebs_core_pmu, i).name, name))
            return &g_array_index(cores, ebs_core_pmu, i);
    return NULL;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (g_str_equal(name, "config"))
        return &attr->config;
    if (g_str_equal(name, "config1"))
        return &attr->config1;
    return g_str_equal(name, "config2") ? &attr->config2 : NULL;
}

/* `format` is like "config:0-7,32-35": the value's low bits go to the first range. */
static ebs_error *set_field(const char *term, const char *format, uint64_t value,
                            struct perf_event_attr *attr)
{
    g_auto(GStrv) parts = g_strsplit_set(format, ":,", -1);
    __u64 *word = parts[0] ? config_word(attr, parts[0]) : NULL;
    if (!word)
        return ebs_error_usage("%s lies in %s, which ebs cannot set", term, format);
    int width = 0;
    for (char **range = parts + 1; *range; range++) {
        char *end;
        unsigned long first = strtoul(*range, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
        for (unsigned long bit = first; bit <= last && bit < 64; bit++, width++, value >>= 1)
            *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
    }
    if (value)
        return ebs_error_usage("the value of %s does not fit in its %d bits", term, width);
    return NULL;
}

static bool parse_number(const char *text, int base, uint64_t *value)
{
    char *end;
    if (g_ascii_strncasecmp(text, "0x", 2) == 0)
        base = 16;
    errno = 0;
    *value = g_ascii_strtoull(text, &end, base);
    return g_ascii_isxdigit(*text) && !*end && !errno;
}

static ebs_error *unknown_term(const char *pmu, const char *term, bool has_value)
{
    g_auto(GStrv) fields = list_folder(pmu, "format");
    g_auto(GStrv) events = ebs_sysfs_events(pmu);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!has_value)
        ebs_strv_add_all(builder, events);
    ebs_strv_add_all(builder, fields);
    g_strv_builder_add(builder, "config");
    g_auto(GStrv) known = g_strv_builder_end(builder);
    g_autofree char *hint = ebs_text_suggest(term, (const char *const *)known);
    return ebs_error_usage("%s has no %s '%s'; %s", pmu, has_value ? "term" : "event or term", term,
                           hint);
}

static ebs_error *apply_field(const char *pmu, const char *term, struct perf_event_attr *attr)
{
    g_auto(GStrv) pair = g_strsplit(term, "=", 2);
    if (!pair[0])
        return NULL;
    const char *key = g_strstrip(pair[0]);
    uint64_t value = 1;
    if (pair[1] && !parse_number(g_strstrip(pair[1]), 10, &value))
        return ebs_error_usage("%s needs a number, such as %s=0x3c, not '%s'", key, key, pair[1]);
    g_autofree char *format = ebs_sysfs_pmu_text(pmu, "format", key);
    if (format)
        return set_field(key, format, value, attr);
    bool is_raw_code = !pair[1] && key[0] == 'r' && parse_number(key + 1, 16, &value);
    __u64 *word = config_word(attr, is_raw_code ? "config" : key);
    if (!word)
        return unknown_term(pmu, key, pair[1] != NULL);
    *word = value;
    return NULL;
}

static ebs_error *apply_fields(const char *pmu, const char *terms, struct perf_event_attr *attr)
{
    g_auto(GStrv) list = g_strsplit(terms, ",", -1);
    for (char **term = list; *term; term++)
        if (!g_str_has_suffix(*term, "=?")) /* left for the user to give */
            EBS_TRY(apply_field(pmu, *term, attr));
    return NULL;
}

ebs_error *ebs_sysfs_apply_terms(const char *pmu, const char *terms, struct perf_event_attr *attr)
{
    g_auto(GStrv) list = g_strsplit(terms, ",", -1);
    for (char **term = list; *term; term++) {
        g_autofree char *lower = g_ascii_strdown(g_strstrip(*term), -1);
        g_autofree char *alias = ebs_sysfs_pmu_text(pmu, "events", *term);
        if (!alias)
            alias = ebs_sysfs_pmu_text(pmu, "events", lower);
        EBS_TRY(alias ? apply_fields(pmu, alias, attr) : apply_field(pmu, lower, attr));
    }
    return NULL;
}
