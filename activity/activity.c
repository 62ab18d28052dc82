#include "activity/activity.h"

#include <string.h>

#include "pmu/event.h"

ebs_event_setting *ebs_event_setting_new(const char *name)
{
    ebs_event_setting *event = g_new0(ebs_event_setting, 1);
    event->name = g_strdup(name);
    event->calibrate = EBS_UNSET;
    event->precise = EBS_PRECISE_UNSET;
    return event;
}

ebs_event_setting *ebs_event_setting_copy(const ebs_event_setting *event)
{
    ebs_event_setting *copy = g_memdup2(event, sizeof *event);
    char **texts[] = {&copy->name, &copy->pmu, &copy->code, &copy->group, &copy->place};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    return copy;
}

void ebs_event_setting_free(ebs_event_setting *event)
{
    g_free(event->name);
    g_free(event->pmu);
    g_free(event->code);
    g_free(event->group);
    g_free(event->place);
    g_free(event);
}

ebs_event_setting *ebs_events_find(const GPtrArray *events, const char *name)
{
    for (guint i = 0; i < events->len; i++)
        if (g_ascii_strcasecmp(((ebs_event_setting *)events->pdata[i])->name, name) == 0)
            return events->pdata[i];
    return NULL;
}

ebs_event_setting *ebs_events_find_operand(const GPtrArray *events, const char *name)
{
    ebs_event_setting *found = ebs_events_find(events, name);
    if (found)
        return found;
    size_t length = strlen(name);
    for (guint i = 0; i < events->len; i++) {
        ebs_event_setting *event = events->pdata[i];
        if (g_ascii_strncasecmp(event->name, name, length) != 0 || event->name[length] != ':')
            continue;
        if (found)
            return NULL;
        found = event;
    }
    return found;
}

#define METRIC_TEXTS(metric)                                                                       \
    {                                                                                              \
        &(metric)->name, &(metric)->pmu, &(metric)->formula, &(metric)->of, &(metric)->per,        \
            &(metric)->unit, &(metric)->parent, &(metric)->description, &(metric)->group,          \
            &(metric)->place                                                                       \
    }

ebs_metric_setting *ebs_metric_setting_copy(const ebs_metric_setting *metric)
{
    ebs_metric_setting *copy = g_memdup2(metric, sizeof *metric);
    char **texts[] = METRIC_TEXTS(copy);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    copy->operand_places = g_strdupv(metric->operand_places);
    return copy;
}

void ebs_metric_setting_free(ebs_metric_setting *metric)
{
    char **texts[] = METRIC_TEXTS(metric);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(*texts[i]);
    g_strfreev(metric->operand_places);
    g_free(metric);
}

void ebs_activity_free(ebs_activity *activity)
{
    if (!activity)
        return;
    g_free(activity->name);
    g_free(activity->description);
    g_strfreev(activity->command);
    g_free(activity->directory);
    g_strfreev(activity->environment);
    g_array_unref(activity->pids);
    g_array_unref(activity->tids);
    g_free(activity->cgroup);
    g_free(activity->user);
    g_free(activity->process_name);
    g_free(activity->target_place);
    g_ptr_array_unref(activity->events);
    g_ptr_array_unref(activity->metrics);
    g_array_unref(activity->triggers);
    g_free(activity->cpus);
    g_free(activity->cpus_place);
    g_free(activity->control_fifo);
    g_free(activity->ack_fifo);
    g_free(activity);
}
