#include "activity/trigger.h"

#include <string.h>

#include "base/each.h"
#include "base/units.h"

/* CPU use is judged in parts of this time, which must not be finer than the scheduler's slices. */
#define SHORTEST_CPU_NS (100 * EBS_MS)

static const char *const kinds[] = {
    [EBS_TRIGGER_CPU] = "cpu", [EBS_TRIGGER_WAIT] = "wait", [EBS_TRIGGER_REGION] = "region"};

const char *ebs_trigger_kind_name(ebs_trigger_kind kind)
{
    return kinds[kind];
}

static void clear_trigger(void *data)
{
    g_free(((ebs_trigger *)data)->text);
    g_free(((ebs_trigger *)data)->name);
}

GArray *ebs_triggers_new(void)
{
    GArray *triggers = g_array_new(FALSE, TRUE, sizeof(ebs_trigger));
    g_array_set_clear_func(triggers, clear_trigger);
    return triggers;
}

static ebs_error *malformed(const char *text)
{
    return ebs_error_usage("'%.100s' is not a trigger; write 'cpu>90%%/5s', 'wait>100ms', "
                           "'wait:THREAD>100ms' or 'region:NAME>50ms'%s",
                           text, strchr(text, '>') ? "" : ", in quotes, or the shell takes the >");
}

static ebs_error *parse_length(const char *text, ebs_trigger *trigger)
{
    EBS_TRY(ebs_error_prefix(ebs_parse_duration(text, &trigger->length_ns), "in '%.100s', ",
                             trigger->text));
    if (trigger->kind == EBS_TRIGGER_CPU && trigger->length_ns < SHORTEST_CPU_NS)
        return ebs_error_usage("'%s' is too short to judge CPU use; the least is 100ms",
                               trigger->text);
    return trigger->length_ns ? NULL
                              : ebs_error_usage("'%.100s' would fire all the time; give it a "
                                                "length, such as 100ms",
                                                trigger->text);
}

static ebs_error *parse_cpu(const char *limit, ebs_trigger *trigger)
{
    g_autoptr(GRegex) form =
        g_regex_new("^ *([0-9]{1,7}([.][0-9]+)?) *% */(.*)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (trigger->name || !g_regex_match(form, limit, 0, &match))
        return malformed(trigger->text);
    g_autofree char *length = g_match_info_fetch(match, 3);
    trigger->percent = g_ascii_strtod(limit, NULL);
    return parse_length(length, trigger);
}

static ebs_error *parse_trigger(const char *text, ebs_trigger *trigger)
{
    trigger->text = g_strdup(text);
    const char *limit = strrchr(text, '>'), *name = text + strcspn(text, ":>");
    if (!limit || (*name != ':' && name != limit))
        return malformed(text);
    g_autofree char *word = g_strchomp(g_strndup(text, name - text));
    while (g_ascii_strcasecmp(word, kinds[trigger->kind]) != 0)
        if (++trigger->kind == G_N_ELEMENTS(kinds))
            return malformed(text);
    if (name != limit)
        trigger->name = g_strstrip(g_strndup(name + 1, limit - name - 1));
    if (trigger->name ? !*trigger->name : trigger->kind == EBS_TRIGGER_REGION)
        return malformed(text);
    return (trigger->kind == EBS_TRIGGER_CPU ? parse_cpu : parse_length)(limit + 1, trigger);
}

ebs_error *ebs_triggers_parse(const char *text, GArray *triggers)
{
    g_array_set_size(triggers, 0);
    g_auto(GStrv) entries = g_strsplit(*text ? text : " ", EBS_TRIGGER_SEPARATOR, -1);
    if (g_strv_length(entries) > EBS_MOST_TRIGGERS)
        return ebs_error_usage("there are too many triggers; the limit is %d", EBS_MOST_TRIGGERS);
    for (char **entry = entries; *entry; entry++) {
        if (g_ascii_strcasecmp(g_strstrip(*entry), "none") == 0)
            continue;
        g_array_set_size(triggers, triggers->len + 1);
        EBS_TRY(parse_trigger(*entry, &g_array_index(triggers, ebs_trigger, triggers->len - 1)));
    }
    return NULL;
}

char *ebs_triggers_format(const GArray *triggers)
{
    GString *list = g_string_new(NULL);
    EBS_EACH(const ebs_trigger, trigger, triggers)
        g_string_append_printf(list, "%s%s", list->len ? EBS_TRIGGER_SEPARATOR " " : "",
                               trigger->text);
    return g_string_free(list, triggers->len == 0);
}
