#include "activity/groups.h"

#include <errno.h>
#include <string.h>

#include "activity/shipped.h"
#include "base/text.h"
#include "pmu/event.h"

const ebs_setting ebs_group_settings[] = {
    {"group", "name", &ebs_type_name, offsetof(ebs_event_group, name), .required = true},
    {"group", "description", &ebs_type_text, .offset = offsetof(ebs_event_group, description)},
    {0},
};

/* Events, ratios and groups all start with their name. */
static const char *name_of(const void *item)
{
    return *(char *const *)item;
}

static void *find_named(const GPtrArray *items, const char *name)
{
    for (guint i = 0; i < items->len; i++)
        if (g_ascii_strcasecmp(name_of(items->pdata[i]), name) == 0)
            return items->pdata[i];
    return NULL;
}

static char *suggest_named(const GPtrArray *items, const char *name)
{
    g_autofree const char **names = g_new0(const char *, items->len + 1);
    for (guint i = 0; i < items->len; i++)
        names[i] = name_of(items->pdata[i]);
    return ebs_text_suggest(name, names);
}

ebs_event_setting *ebs_events_find(const GPtrArray *events, const char *name)
{
    return find_named(events, name);
}

ebs_event_group *ebs_event_group_new(void)
{
    ebs_event_group *group = g_new0(ebs_event_group, 1);
    group->events = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_setting_free);
    group->ratios = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_ratio_setting_free);
    return group;
}

void ebs_event_group_free(ebs_event_group *group)
{
    if (!group)
        return;
    g_ptr_array_unref(group->events);
    g_ptr_array_unref(group->ratios);
    g_free(group->name);
    g_free(group->description);
    g_free(group->place);
    g_free(group);
}

static ebs_error *check_count(const ebs_event_group *list, guint most)
{
    if (list->events->len <= most && list->ratios->len <= most)
        return NULL;
    return ebs_error_usage("there are too many %s; the limit is %d, so split them over several "
                           "activities",
                           list->events->len > most ? "events" : "ratios", EBS_MOST_EVENTS);
}

/* Groups may overlap, so a list can be longer until it is settled. */
#define MOST_UNSETTLED (16 * EBS_MOST_EVENTS)

ebs_error *ebs_event_group_read(ebs_event_group *list, const ebs_document *document,
                                const xmlNode *element)
{
    const ebs_setting *table = ebs_ratio_settings;
    void *item;
    if (ebs_xml_is(element, "event")) {
        ebs_event_setting *event = item = ebs_event_setting_new(NULL);
        event->place = ebs_document_place(document, element, "name");
        g_ptr_array_add(list->events, event);
        table = ebs_event_settings;
    } else {
        ebs_ratio_setting *ratio = item = g_new0(ebs_ratio_setting, 1);
        ratio->place = ebs_document_place(document, element, NULL);
        g_ptr_array_add(list->ratios, ratio);
    }
    EBS_TRY(ebs_settings_read(table, document, element, EBS_NO_NAMES, EBS_NO_NAMES, item));
    return ebs_document_blame(document, element, NULL, check_count(list, MOST_UNSETTLED));
}

static ebs_error *twice(const char *what, const char *name, const char *first_place,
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
        return twice("event", later->name, first->place, later->place);
    if (!first->group)
        return NULL;
    if (!agree((int64_t)first->sample_after, (int64_t)later->sample_after, 0) ||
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

static ebs_error *merge_ratios(void *kept, const void *dropped)
{
    const ebs_ratio_setting *first = kept, *later = dropped;
    bool overridden = !first->group && later->group;
    bool same = g_str_equal(first->of, later->of) && g_str_equal(first->per, later->per);
    if (overridden || (same && later->group))
        return NULL;
    return twice("ratio", later->name, first->place, later->place);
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
        const char *name = name_of(items->pdata[i]);
        for (guint j = i + 1; j < items->len; j++)
            if (g_ascii_strcasecmp(name, name_of(items->pdata[j])) == 0 &&
                G_STRUCT_MEMBER(char *, items->pdata[i], group_offset) &&
                !G_STRUCT_MEMBER(char *, items->pdata[j], group_offset))
                swap_pointers(&items->pdata[i], &items->pdata[j]);
        name = name_of(items->pdata[i]);
        for (guint j = i + 1; j < items->len; j++) {
            if (g_ascii_strcasecmp(name, name_of(items->pdata[j])) == 0) {
                EBS_TRY(merge(items->pdata[i], items->pdata[j]));
                g_ptr_array_remove_index(items, j--);
            }
        }
    }
    return NULL;
}

/* A ratio may leave out the modifiers, if that still means one event. */
static const ebs_event_setting *find_operand(const GPtrArray *events, const char *name)
{
    const ebs_event_setting *found = ebs_events_find(events, name);
    if (found)
        return found;
    size_t length = strlen(name);
    for (guint i = 0; i < events->len; i++) {
        const ebs_event_setting *event = events->pdata[i];
        if (g_ascii_strncasecmp(event->name, name, length) != 0 || event->name[length] != ':')
            continue;
        if (found)
            return NULL;
        found = event;
    }
    return found;
}

static ebs_error *bind_operand(const GPtrArray *events, const char *ratio, char **operand)
{
    const ebs_event_setting *event = find_operand(events, *operand);
    if (!event) {
        g_autofree char *hint = suggest_named(events, *operand);
        return ebs_error_usage("ratio %s needs event '%s', which is not sampled; add the event, or "
                               "change the name: %s",
                               ratio, *operand, hint);
    }
    g_free(*operand);
    *operand = g_strdup(event->name);
    return NULL;
}

static ebs_error *bind_ratio(const GPtrArray *events, ebs_ratio_setting *ratio)
{
    if (ebs_events_find(events, ratio->name))
        return ebs_error_usage("ratio %s has the name of an event; rename it", ratio->name);
    EBS_TRY(bind_operand(events, ratio->name, &ratio->of));
    return bind_operand(events, ratio->name, &ratio->per);
}

static ebs_error *fold_list(ebs_event_group *list)
{
    EBS_TRY(check_count(list, MOST_UNSETTLED));
    EBS_TRY(fold(list->events, offsetof(ebs_event_setting, group), merge_events));
    EBS_TRY(fold(list->ratios, offsetof(ebs_ratio_setting, group), merge_ratios));
    return check_count(list, EBS_MOST_EVENTS);
}

ebs_error *ebs_event_group_settle(ebs_event_group *list)
{
    EBS_TRY(ebs_error_at(fold_list(list), list->place));
    for (guint i = 0; i < list->ratios->len; i++) {
        ebs_ratio_setting *ratio = list->ratios->pdata[i];
        EBS_TRY(ebs_error_at(bind_ratio(list->events, ratio), ratio->place));
    }
    return NULL;
}

void ebs_event_group_adopt_ratios(ebs_event_group *list, const GPtrArray *ratios)
{
    for (guint i = 0; i < ratios->len; i++) {
        const ebs_ratio_setting *ratio = ratios->pdata[i];
        if (find_operand(list->events, ratio->of) && find_operand(list->events, ratio->per) &&
            !find_named(list->ratios, ratio->name))
            g_ptr_array_add(list->ratios, ebs_ratio_setting_copy(ratio));
    }
}

/* A group's ratio may use an event from outside the group, so ratios are bound later. */
static ebs_error *read_group(GPtrArray *groups, const ebs_document *document,
                             const xmlNode *element)
{
    g_autoptr(ebs_event_group) group = ebs_event_group_new();
    group->place = ebs_document_place(document, element, NULL);
    EBS_TRY(ebs_settings_read(ebs_group_settings, document, element, EBS_NO_NAMES,
                              EBS_NAMES("event", "ratio"), group));
    const ebs_event_group *first = find_named(groups, group->name);
    if (first)
        return twice("group", group->name, first->place, group->place);
    if (groups->len == EBS_MOST_GROUPS)
        return ebs_error_usage("there are too many groups; the limit for one file is %d",
                               EBS_MOST_GROUPS);
    ebs_xml_foreach(child, element)
        EBS_TRY(ebs_event_group_read(group, document, child));
    if (group->events->len == 0)
        return ebs_error_usage("group %s is empty; give it an <event>", group->name);
    EBS_TRY(fold_list(group));
    g_ptr_array_add(groups, g_steal_pointer(&group));
    return NULL;
}

/* Names the neighbour that a mistyped file name probably meant. */
static ebs_error *explain_missing_file(ebs_error *error, const char *path)
{
    if (!error || (error->errnum != ENOENT && error->errnum != EISDIR))
        return error;
    g_autofree char *nearest = ebs_document_nearest(path);
    if (nearest)
        return ebs_error_append(error, "; did you mean %s?", nearest);
    return ebs_error_append(error, "; correct the path, or leave it out to use a shipped group");
}

ebs_error *ebs_event_file_load(const char *path, GPtrArray **groups)
{
    g_autoptr(ebs_document) document = NULL;
    EBS_TRY(path ? explain_missing_file(ebs_document_read(path, &document), path)
                 : ebs_document_from_text("configs/" EBS_SHIPPED_EVENTS,
                                          ebs_shipped_text(EBS_SHIPPED_EVENTS), &document));
    EBS_TRY(ebs_settings_check_root(document, "events"));
    EBS_TRY(ebs_document_check(document, document->root, EBS_NAMES("version"), EBS_NAMES("group")));
    g_autoptr(GPtrArray) loaded =
        g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_group_free);
    ebs_xml_foreach(child, document->root)
        EBS_TRY(ebs_document_blame(document, child, NULL, read_group(loaded, document, child)));
    *groups = g_steal_pointer(&loaded);
    return NULL;
}

ebs_error *ebs_event_group_include(ebs_event_group *list, const char *path, const char *name)
{
    if (++list->included > EBS_MOST_EVENTS)
        return ebs_error_usage("there are too many groups; the limit for one activity is %d",
                               EBS_MOST_EVENTS);
    g_autoptr(GPtrArray) groups = NULL;
    EBS_TRY(ebs_event_file_load(path, &groups));
    ebs_event_group *group = find_named(groups, name);
    if (!group) {
        g_autofree char *hint = suggest_named(groups, name);
        return ebs_error_usage("there is no group '%s' in %s; %s", name,
                               path ? path : "the shipped event file", hint);
    }
    const ebs_event_setting *first = group->events->pdata[0];
    for (guint i = 0; i < list->events->len; i++)
        if (g_strcmp0(((ebs_event_setting *)list->events->pdata[i])->place, first->place) == 0 &&
            g_strcmp0(((ebs_event_setting *)list->events->pdata[i])->group, group->name) == 0)
            return ebs_error_usage("duplicate group '%s'; name it once", name);
    while (group->events->len) {
        ebs_event_setting *event = g_ptr_array_steal_index(group->events, 0);
        event->group = g_strdup(group->name);
        g_ptr_array_add(list->events, event);
    }
    while (group->ratios->len) {
        ebs_ratio_setting *ratio = g_ptr_array_steal_index(group->ratios, 0);
        ratio->group = g_strdup(group->name);
        g_ptr_array_add(list->ratios, ratio);
    }
    return check_count(list, MOST_UNSETTLED);
}
