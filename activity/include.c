#include "activity/include.h"

#include "activity/event_file.h"
#include "activity/metrics.h"
#include "base/text.h"
#include "pmu/event.h"

#define COUNTING_GROUP "stat"

static void set_origin(char **origin, const ebs_event_group *group)
{
    if (group->name) {
        g_free(*origin);
        *origin = g_strdup(group->name);
    }
}

static ebs_error *add_group(ebs_event_group *list, const ebs_event_group *group, int precise)
{
    guint first_event = list->events->len, first_metric = list->metrics->len;
    ebs_event_group_append(list, group, NULL);
    for (guint i = first_event; i < list->events->len; i++) {
        ebs_event_setting *event = list->events->pdata[i];
        set_origin(&event->group, group);
        event->precise = event->precise == EBS_PRECISE_UNSET ? precise : event->precise;
    }
    for (guint i = first_metric; i < list->metrics->len; i++)
        set_origin(&((ebs_metric_setting *)list->metrics->pdata[i])->group, group);
    list->lacks_table |= group->lacks_table && g_str_equal(group->name, EBS_TOPDOWN_GROUP);
    return ebs_event_group_check_length(list);
}

static bool has_group(const ebs_event_group *list, const ebs_event_group *group)
{
    const ebs_event_setting *first = group->events->len ? group->events->pdata[0] : NULL;
    for (guint i = 0; first && i < list->events->len; i++) {
        const ebs_event_setting *event = list->events->pdata[i];
        if (g_strcmp0(event->place, first->place) == 0 && g_strcmp0(event->group, group->name) == 0)
            return true;
    }
    return false;
}

static char *suggest(const char *name, const GPtrArray *groups, bool with_metrics)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < groups->len; i++) {
        const ebs_event_group *group = groups->pdata[i];
        if (group->name)
            g_strv_builder_add(builder, group->name);
        for (guint j = 0; with_metrics && j < group->metrics->len; j++) {
            const ebs_metric_setting *metric = group->metrics->pdata[j];
            if (!ebs_event_groups_find(groups, metric->name) &&
                g_hash_table_add(listed, metric->name))
                g_strv_builder_add(builder, metric->name);
        }
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    return ebs_text_suggest(name, (const char *const *)names);
}

ebs_error *ebs_event_group_include(ebs_event_group *list, const char *path, const char *name,
                                   int precise)
{
    if (++list->included > EBS_MOST_EVENTS)
        return ebs_error_usage("there are too many groups; the limit for one activity is %d",
                               EBS_MOST_EVENTS);
    g_autoptr(GPtrArray) groups = NULL;
    EBS_TRY(ebs_event_file_load(path, list->counting, &groups));
    const ebs_event_group *group = ebs_event_groups_find(groups, name);
    if (!group) {
        g_autofree char *hint = suggest(name, groups, false);
        return ebs_error_usage("there is no group '%s' in %s; %s", name,
                               path ? path : "the shipped event file", hint);
    }
    if (has_group(list, group))
        return ebs_error_usage("duplicate group '%s'; name it once", name);
    return add_group(list, group, precise);
}

static bool shares_cores(const char *pmu, const char *other)
{
    return !pmu || !other || g_str_equal(pmu, other);
}

/* Adds the metric to `needed`, with the events and metrics that it rests on. */
static void mark_needed(const ebs_event_group *group, ebs_metric_setting *metric,
                        GHashTable *needed)
{
    if (!g_hash_table_add(needed, metric))
        return;
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        const char *name = ebs_formula_operand(formula, i);
        const ebs_event_setting *named = ebs_events_find_operand(group->events, name);
        for (guint j = 0; named && j < group->events->len; j++) {
            ebs_event_setting *event = group->events->pdata[j];
            if (g_str_equal(event->name, named->name) && shares_cores(event->pmu, metric->pmu))
                g_hash_table_add(needed, event);
        }
        for (guint j = 0; j < group->metrics->len; j++) {
            ebs_metric_setting *other = group->metrics->pdata[j];
            if (g_ascii_strcasecmp(other->name, name) == 0 && shares_cores(other->pmu, metric->pmu))
                mark_needed(group, other, needed);
        }
    }
}

static void keep_only(GPtrArray *items, GHashTable *kept)
{
    for (guint i = items->len; i-- > 0;)
        if (!g_hash_table_contains(kept, items->pdata[i]))
            g_ptr_array_remove_index(items, i);
}

/* Cuts the group down to the metrics in `wanted`. Those that they only rest on stay, hidden. */
static void cut_down(ebs_event_group *group, GHashTable *wanted)
{
    g_autoptr(GHashTable) needed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < group->metrics->len; i++) {
        ebs_metric_setting *metric = group->metrics->pdata[i];
        metric->hidden = !g_hash_table_contains(wanted, metric);
        if (!metric->hidden)
            mark_needed(group, metric, needed);
    }
    keep_only(group->events, needed);
    keep_only(group->metrics, needed);
    ebs_metrics_forget_lost_parents(group->metrics, 0);
}

/* Returns whether the group has such a metric. `name` is NULL for every metric with no parent. */
static bool want_metrics(const ebs_event_group *group, const char *name, GHashTable *wanted)
{
    bool found = false;
    for (guint i = 0; i < group->metrics->len; i++) {
        ebs_metric_setting *metric = group->metrics->pdata[i];
        if (name ? g_ascii_strcasecmp(metric->name, name) == 0
                 : !metric->parent && !metric->hidden) {
            g_hash_table_add(wanted, metric);
            found = true;
        }
    }
    return found;
}

/* `wanted` holds metrics, and the groups that are wanted whole. */
static ebs_error *want(const GPtrArray *groups, const char *name, GHashTable *wanted)
{
    if (want_metrics(groups->pdata[0], name, wanted))
        return NULL;
    ebs_event_group *whole = ebs_event_groups_find(groups, name);
    if (whole) {
        g_hash_table_add(wanted, whole);
        return NULL;
    }
    for (guint i = 1; i < groups->len; i++)
        if (want_metrics(groups->pdata[i], name, wanted))
            return NULL;
    g_autofree char *hint = suggest(name, groups, true);
    return ebs_error_usage("there is no metric or group '%s' for this CPU; %s", name, hint);
}

ebs_error *ebs_event_group_include_metrics(ebs_event_group *list, const ebs_event_group *own,
                                           const char *path, const char *const *names)
{
    g_autoptr(GPtrArray) groups = NULL;
    EBS_TRY(ebs_event_file_load(path, list->counting, &groups));
    g_ptr_array_insert(groups, 0, ebs_event_group_new());
    ebs_event_group_append(groups->pdata[0], own, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    for (; *names; names++)
        EBS_TRY(want(groups, *names, wanted));
    /* An event that the options name too then takes the place of the activity's. */
    ((ebs_event_group *)groups->pdata[0])->name = g_strdup("the activity");
    for (guint i = 0; i < groups->len; i++) {
        ebs_event_group *group = groups->pdata[i];
        if (!g_hash_table_contains(wanted, group))
            cut_down(group, wanted);
        if (group->metrics->len || group->events->len)
            EBS_TRY(add_group(list, group, EBS_PRECISE_UNSET));
    }
    return NULL;
}

ebs_error *ebs_event_group_include_defaults(ebs_event_group *list)
{
    if (!list->counting) {
        g_ptr_array_add(list->events, ebs_event_setting_new(EBS_DEFAULT_EVENT));
        return NULL;
    }
    g_autoptr(GPtrArray) groups = NULL;
    EBS_TRY(ebs_event_file_load(NULL, true, &groups));
    EBS_TRY(add_group(list, ebs_event_groups_find(groups, COUNTING_GROUP), EBS_PRECISE_UNSET));
    ebs_event_group *topdown = ebs_event_groups_find(groups, EBS_TOPDOWN_GROUP);
    g_autoptr(GHashTable) level_1 = g_hash_table_new(NULL, NULL);
    want_metrics(topdown, NULL, level_1);
    cut_down(topdown, level_1);
    for (guint i = 0; i < topdown->events->len; i++)
        ((ebs_event_setting *)topdown->events->pdata[i])->optional = true;
    return add_group(list, topdown, EBS_PRECISE_UNSET);
}
