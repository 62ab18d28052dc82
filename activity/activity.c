#include "activity/activity.h"

#include "pmu/event.h"

ebs_event_setting *ebs_event_setting_new(const char *name)
{
    ebs_event_setting *event = g_new0(ebs_event_setting, 1);
    event->name = g_strdup(name);
    event->calibrate = EBS_UNSET;
    event->precise = EBS_PRECISE_UNSET;
    return event;
}

void ebs_event_setting_free(ebs_event_setting *event)
{
    g_free(event->name);
    g_free(event->group);
    g_free(event->place);
    g_free(event);
}

ebs_ratio_setting *ebs_ratio_setting_copy(const ebs_ratio_setting *ratio)
{
    ebs_ratio_setting copy = {g_strdup(ratio->name), g_strdup(ratio->of), g_strdup(ratio->per),
                              g_strdup(ratio->group), g_strdup(ratio->place)};
    return g_memdup2(&copy, sizeof copy);
}

void ebs_ratio_setting_free(ebs_ratio_setting *ratio)
{
    g_free(ratio->name);
    g_free(ratio->of);
    g_free(ratio->per);
    g_free(ratio->group);
    g_free(ratio->place);
    g_free(ratio);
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
    g_ptr_array_unref(activity->events);
    g_ptr_array_unref(activity->ratios);
    g_free(activity->cpus);
    g_free(activity->cpus_place);
    g_free(activity->control_fifo);
    g_free(activity->ack_fifo);
    g_free(activity);
}
