#include "activity/groups.h"

#include "activity/metrics.h"
#include "pmu/event.h"

const ebs_setting ebs_group_settings[] = {
    {"group", "name", &ebs_type_name, offsetof(ebs_event_group, name), .required = true},
    {"group", "description", &ebs_type_text, .offset = offsetof(ebs_event_group, description)},
    {"group", "counting-with", &ebs_type_name, .offset = offsetof(ebs_event_group, counting_with)},
    {0},
};

ebs_event_group *ebs_event_groups_find(const GPtrArray *groups, const char *name)
{
    for (guint i = 0; i < groups->len; i++) {
        ebs_event_group *group = groups->pdata[i];
        if (group->name && g_ascii_strcasecmp(group->name, name) == 0)
            return group;
    }
    return NULL;
}

ebs_event_group *ebs_event_group_new(void)
{
    ebs_event_group *group = g_new0(ebs_event_group, 1);
    group->events = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_setting_free);
    group->metrics = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_metric_setting_free);
    return group;
}

void ebs_event_group_free(ebs_event_group *group)
{
    if (!group)
        return;
    g_ptr_array_unref(group->events);
    g_ptr_array_unref(group->metrics);
    g_free(group->name);
    g_free(group->description);
    g_free(group->counting_with);
    g_free(group->place);
    g_free(group);
}

static ebs_error *check_count(const ebs_event_group *list, guint most)
{
    if (list->events->len <= most && list->metrics->len <= most)
        return NULL;
    return ebs_error_usage("there are too many %s; the limit is %d, so split them over several "
                           "activities",
                           list->events->len > most ? "events" : "ratios and metrics",
                           EBS_MOST_EVENTS);
}

/* Groups may overlap, so a list can be longer until it is settled. */
#define MOST_UNSETTLED (16 * EBS_MOST_EVENTS)

ebs_error *ebs_event_group_check_length(const ebs_event_group *list)
{
    return check_count(list, MOST_UNSETTLED);
}

ebs_error *ebs_event_group_read(ebs_event_group *list, const ebs_document *document,
                                const xmlNode *element)
{
    if (ebs_xml_is(element, "event")) {
        ebs_event_setting *event = ebs_event_setting_new(NULL);
        event->place = ebs_document_place(document, element, "name");
        g_ptr_array_add(list->events, event);
        EBS_TRY(ebs_settings_read(ebs_event_settings, document, element, EBS_NO_NAMES, EBS_NO_NAMES,
                                  event));
    } else {
        ebs_metric_setting *metric = g_new0(ebs_metric_setting, 1);
        g_ptr_array_add(list->metrics, metric);
        EBS_TRY(ebs_metric_read(document, element, metric));
    }
    return ebs_document_blame(document, element, NULL, check_count(list, MOST_UNSETTLED));
}

void ebs_event_group_append(ebs_event_group *list, const ebs_event_group *group, const char *pmu)
{
    for (guint i = 0; i < group->events->len; i++) {
        ebs_event_setting *event = ebs_event_setting_copy(group->events->pdata[i]);
        event->pmu = event->pmu ? event->pmu : g_strdup(pmu);
        g_ptr_array_add(list->events, event);
    }
    for (guint i = 0; i < group->metrics->len; i++) {
        ebs_metric_setting *metric = ebs_metric_setting_copy(group->metrics->pdata[i]);
        metric->pmu = metric->pmu ? metric->pmu : g_strdup(pmu);
        g_ptr_array_add(list->metrics, metric);
    }
}

ebs_error *ebs_error_duplicate(const char *what, const char *name, const char *first_place,
                               const char *place)
{
    return ebs_error_at(ebs_error_usage("duplicate %s '%s'%s%s; remove or rename one", what, name,
                                        first_place ? ", first at " : "",
                                        first_place ? first_place : ""),
                        place);
}

static bool agree(int64_t a, int64_t b, int64_t unset)
{
    return a == b || a == unset || b == unset;
}

static ebs_error *merge_events(void *kept, const void *dropped)
{
    ebs_event_setting *first = kept;
    const ebs_event_setting *later = dropped;
    if (!first->group && !later->group)
        return ebs_error_duplicate("event", later->name, first->place, later->place);
    if (!first->group) {
        first->code = first->code ? first->code : g_strdup(later->code);
        return NULL;
    }
    if (g_strcmp0(first->code, later->code) != 0 ||
        !agree((int64_t)first->sample_after, (int64_t)later->sample_after, 0) ||
        !agree(first->calibrate, later->calibrate, EBS_UNSET) ||
        !agree(first->precise, later->precise, EBS_PRECISE_UNSET))
        return ebs_error_at(
            ebs_error_usage("the groups %s and %s disagree on event '%s'; settle it "
                            "with an <event> beside them",
                            first->group, later->group, later->name),
            later->place);
    first->sample_after = MAX(first->sample_after, later->sample_after);
    first->calibrate = MAX(first->calibrate, later->calibrate);
    first->precise = MAX(first->precise, later->precise);
    first->optional &= later->optional;
    return NULL;
}

static ebs_error *merge_metrics(void *kept, const void *dropped)
{
    ebs_metric_setting *first = kept;
    const ebs_metric_setting *later = dropped;
    if (!first->group && later->group)
        return NULL;
    if (!later->group || !g_str_equal(first->formula, later->formula))
        return ebs_error_duplicate(ebs_metric_element(later), later->name, first->place,
                                   later->place);
    first->hidden &= later->hidden;
    return NULL;
}

/* Events and metrics both start with their name and their PMU. */
static bool are_namesakes(char *const *one, char *const *other)
{
    return g_ascii_strcasecmp(one[0], other[0]) == 0 && g_strcmp0(one[1], other[1]) == 0;
}

static void swap_pointers(void **a, void **b)
{
    void *kept = *a;
    *a = *b;
    *b = kept;
}

/* An item of the list's own takes the place of a group's, before any two are merged. */
static ebs_error *fold(GPtrArray *items, size_t group_offset,
                       ebs_error *(*merge)(void *, const void *))
{
    for (guint i = 0; i < items->len; i++) {
        for (guint j = i + 1; j < items->len; j++)
            if (are_namesakes(items->pdata[i], items->pdata[j]) &&
                G_STRUCT_MEMBER(char *, items->pdata[i], group_offset) &&
                !G_STRUCT_MEMBER(char *, items->pdata[j], group_offset))
                swap_pointers(&items->pdata[i], &items->pdata[j]);
        for (guint j = i + 1; j < items->len; j++) {
            if (are_namesakes(items->pdata[i], items->pdata[j])) {
                EBS_TRY(merge(items->pdata[i], items->pdata[j]));
                g_ptr_array_remove_index(items, j--);
            }
        }
    }
    return NULL;
}

ebs_error *ebs_event_group_fold(ebs_event_group *list)
{
    EBS_TRY(check_count(list, MOST_UNSETTLED));
    EBS_TRY(fold(list->events, offsetof(ebs_event_setting, group), merge_events));
    EBS_TRY(fold(list->metrics, offsetof(ebs_metric_setting, group), merge_metrics));
    return check_count(list, EBS_MOST_EVENTS);
}

/* A metric may rest on one that comes after it, so the passes go on until one adopts nothing. */
void ebs_event_group_adopt_metrics(ebs_event_group *list, const GPtrArray *metrics)
{
    guint first = list->metrics->len;
    for (guint before = G_MAXUINT; before != list->metrics->len;) {
        before = list->metrics->len;
        for (guint i = 0; i < metrics->len; i++) {
            const ebs_metric_setting *metric = metrics->pdata[i];
            if (!ebs_metrics_find_on(list->metrics, metric->name, metric->pmu) &&
                ebs_metric_is_bound(metric, list->events, list->metrics))
                g_ptr_array_add(list->metrics, ebs_metric_setting_copy(metric));
        }
    }
    ebs_metrics_forget_lost_parents(list->metrics, first);
}
