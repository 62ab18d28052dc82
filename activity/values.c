#include "activity/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "activity/activity.h"
#include "base/text.h"
#include "base/units.h"
#include "cpumask/syntax.h"
#include "pmu/event.h"

#define PARSER(name)                                                                               \
    static ebs_error *name(const ebs_setting *setting G_GNUC_UNUSED, const char *text, void *field)
#define FORMATTER(name)                                                                            \
    static char *name(const ebs_setting *setting G_GNUC_UNUSED, const void *field)

ebs_error *ebs_parse_keyword(const char *text, const char *const *keywords, int *index)
{
    g_autofree char *word = g_strstrip(g_strdup(text));
    for (int i = 0; keywords[i]; i++) {
        if (g_ascii_strcasecmp(word, keywords[i]) == 0) {
            *index = i;
            return NULL;
        }
    }
    g_autofree char *hint = ebs_text_suggest(strlen(word) > 1 ? word : "???", keywords);
    return ebs_error_usage("unknown value '%.60s'; %s", word, hint);
}

ebs_error *ebs_parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = 0;
    g_autoptr(ebs_error) unknown = ebs_parse_keyword(text, words, &index);
    if (unknown)
        return ebs_error_usage("unknown value '%.60s'; write true or false", text);
    *value = index % 2;
    return NULL;
}

/* Only the leading ".." are worked out, on the real folder: after a link, one leads elsewhere. */
char *ebs_path_from(const char *folder, const char *path)
{
    if (g_path_is_absolute(path))
        return g_strdup(path);
    g_autofree char *current = folder ? NULL : realpath(".", NULL);
    const char *base = folder ? folder : current;
    if (!base)
        return g_strdup(path);
    if (strstr(path + strspn(path, "./"), "/.."))
        return g_build_filename(base, path, NULL);
    return g_canonicalize_filename(path, base);
}

static bool is_none(const char *text)
{
    g_autofree char *word = g_strstrip(g_strdup(text));
    return g_ascii_strcasecmp(word, "none") == 0;
}

PARSER(parse_text)
{
    g_free(*(char **)field);
    *(char **)field = g_strdup(text);
    return NULL;
}

PARSER(parse_name)
{
    if (!*text)
        return ebs_error_usage("the value is empty; fill it in");
    return parse_text(setting, text, field);
}

PARSER(parse_mask)
{
    g_autoptr(ebs_mask) mask = NULL;
    EBS_TRY(ebs_mask_parse(text, &mask));
    return parse_text(setting, text, field);
}

FORMATTER(format_text)
{
    return g_strdup(*(char *const *)field);
}

PARSER(parse_boolean)
{
    return ebs_parse_boolean(text, field);
}

FORMATTER(format_boolean)
{
    return g_strdup(*(const bool *)field ? "true" : "false");
}

PARSER(parse_choice)
{
    bool value = false;
    EBS_TRY(ebs_parse_boolean(text, &value));
    *(ebs_choice *)field = value ? EBS_YES : EBS_NO;
    return NULL;
}

FORMATTER(format_choice)
{
    ebs_choice choice = *(const ebs_choice *)field;
    return choice == EBS_UNSET ? NULL : format_boolean(setting, &(bool){choice == EBS_YES});
}

PARSER(parse_keyword)
{
    return ebs_parse_keyword(text, setting->keywords, field);
}

FORMATTER(format_keyword)
{
    return g_strdup(setting->keywords[*(const int *)field]);
}

static const char *const precisions[] = {"0", "1", "2", "3", [EBS_PRECISE_BEST] = "auto", NULL};

PARSER(parse_precise)
{
    return ebs_parse_keyword(text, precisions, field);
}

FORMATTER(format_precise)
{
    int level = *(const int *)field;
    return level == EBS_PRECISE_UNSET ? NULL : g_strdup(precisions[level]);
}

PARSER(parse_count)
{
    return ebs_parse_count(text, setting->min, setting->max, field);
}

PARSER(parse_count_limit)
{
    *(uint64_t *)field = 0;
    return is_none(text) ? NULL : parse_count(setting, text, field);
}

FORMATTER(format_count)
{
    uint64_t count = *(const uint64_t *)field;
    return count ? g_strdup_printf("%" PRIu64, count) : NULL;
}

FORMATTER(format_size)
{
    static const char *const units[] = {"", "K", "M", "G"};
    uint64_t size = *(const uint64_t *)field;
    size_t unit = 0;
    for (; size % EBS_KIB == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
        size /= EBS_KIB;
    return size ? g_strdup_printf("%" PRIu64 "%s", size, units[unit]) : NULL;
}

PARSER(parse_size_limit)
{
    uint64_t *size = field;
    *size = 0;
    if (is_none(text))
        return NULL;
    EBS_TRY(ebs_parse_size(text, size));
    if (*size >= setting->min)
        return NULL;
    g_autofree char *smallest = format_size(setting, &setting->min);
    return ebs_error_usage("'%s' is too small for a result; the least is %s", text, smallest);
}

PARSER(parse_time)
{
    return ebs_parse_duration(text, field);
}

FORMATTER(format_time)
{
    return ebs_format_duration(*(const int64_t *)field);
}

PARSER(parse_time_limit)
{
    int64_t *ns = field;
    *ns = EBS_DURATION_NONE;
    if (is_none(text))
        return NULL;
    EBS_TRY(ebs_parse_duration(text, ns));
    return *ns ? NULL : ebs_error_usage("'%s' leaves no time; for no limit, write none", text);
}

FORMATTER(format_time_limit)
{
    int64_t ns = *(const int64_t *)field;
    if (ns == EBS_DURATION_UNSET)
        return NULL;
    return ns == EBS_DURATION_NONE ? g_strdup("none") : ebs_format_duration(ns);
}

PARSER(parse_period)
{
    int64_t *ns = field;
    *ns = 0;
    if (is_none(text))
        return NULL;
    EBS_TRY(ebs_parse_duration(text, ns));
    g_autofree char *least = ebs_format_duration((int64_t)setting->min);
    return *ns >= (int64_t)setting->min
               ? NULL
               : ebs_error_usage("'%s' is too short; the least is %s", text, least);
}

FORMATTER(format_period)
{
    return *(const int64_t *)field ? format_time(setting, field) : NULL;
}

PARSER(parse_triggers)
{
    return ebs_triggers_parse(text, *(GArray **)field);
}

FORMATTER(format_triggers)
{
    return ebs_triggers_format(*(GArray *const *)field);
}

/* Spaces and line ends part them too, so that the output of pidof and pgrep will do. */
PARSER(parse_pids)
{
    GArray *pids = g_array_set_size(*(GArray **)field, 0);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", -1);
    for (char **word = words; *word; word++) {
        uint64_t number = 0;
        if (!**word)
            continue;
        EBS_TRY(ebs_parse_count(*word, 1, INT32_MAX, &number));
        pid_t pid = (pid_t)number;
        if (g_hash_table_add(seen, GINT_TO_POINTER(pid)))
            g_array_append_val(pids, pid);
    }
    return pids->len ? NULL
                     : ebs_error_usage("the list is empty; give the ID of a process or thread");
}

FORMATTER(format_pids)
{
    const GArray *pids = *(GArray *const *)field;
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < pids->len; i++)
        g_string_append_printf(list, "%s%d", i ? "," : "", g_array_index(pids, pid_t, i));
    return g_string_free(list, pids->len == 0);
}

const ebs_value_type ebs_type_text = {parse_text, format_text};
const ebs_value_type ebs_type_name = {parse_name, format_text};
const ebs_value_type ebs_type_path = {parse_name, format_text};
const ebs_value_type ebs_type_mask = {parse_mask, format_text};
const ebs_value_type ebs_type_boolean = {parse_boolean, format_boolean};
const ebs_value_type ebs_type_choice = {parse_choice, format_choice};
const ebs_value_type ebs_type_keyword = {parse_keyword, format_keyword};
const ebs_value_type ebs_type_precise = {parse_precise, format_precise};
const ebs_value_type ebs_type_count = {parse_count, format_count};
const ebs_value_type ebs_type_count_limit = {parse_count_limit, format_count};
const ebs_value_type ebs_type_size_limit = {parse_size_limit, format_size};
const ebs_value_type ebs_type_time = {parse_time, format_time};
const ebs_value_type ebs_type_time_limit = {parse_time_limit, format_time_limit};
const ebs_value_type ebs_type_period = {parse_period, format_period};
const ebs_value_type ebs_type_triggers = {parse_triggers, format_triggers};
const ebs_value_type ebs_type_pids = {parse_pids, format_pids};

ebs_error *ebs_setting_parse(const ebs_setting *setting, const char *text, const char *folder,
                             void *object)
{
    bool is_path = setting->type == &ebs_type_path && *text;
    g_autofree char *path = is_path ? ebs_path_from(folder, text) : NULL;
    return setting->type->parse(setting, path ? path : text, (char *)object + setting->offset);
}

char *ebs_setting_format(const ebs_setting *setting, const void *object)
{
    return setting->type->format(setting, (const char *)object + setting->offset);
}
