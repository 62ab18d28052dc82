#include "activity/load.h"

#include <string.h>

#include "activity/conflicts.h"
#include "activity/file.h"
#include "activity/include.h"
#include "activity/metrics.h"

static ebs_error *settle_events(ebs_draft *draft)
{
    ebs_event_group *list = draft->list;
    const ebs_event_setting *none = ebs_events_find(list->events, EBS_NO_EVENTS);
    if (none && list->events->len > 1)
        return ebs_error_at(ebs_error_usage("the event 'none' means no samples, so it cannot stand "
                                            "beside other events; remove one or the other"),
                            none->place);
    draft->activity->has_default_events = list->events->len == 0;
    if (none)
        g_ptr_array_set_size(list->events, 0);
    else if (list->events->len == 0)
        EBS_TRY(ebs_event_group_include_defaults(list));
    EBS_TRY(ebs_error_at(ebs_event_group_fold(list), list->place));
    EBS_TRY(ebs_metrics_check(list->metrics, list->events));
    g_ptr_array_unref(draft->activity->events);
    g_ptr_array_unref(draft->activity->metrics);
    draft->activity->events = g_ptr_array_ref(list->events);
    draft->activity->metrics = g_ptr_array_ref(list->metrics);
    draft->activity->lacks_topdown_table = list->lacks_table;
    return NULL;
}

ebs_error *ebs_draft_load(ebs_draft *draft, const ebs_activity_options *options, const char *file,
                          char *const *command)
{
    ebs_activity *activity = draft->activity = ebs_activity_new();
    draft->list = ebs_event_group_new();
    activity->counting = draft->list->counting = options && ebs_activity_options_counting(options);
    if (!file && options)
        file = ebs_activity_options_config(options);
    if (file)
        EBS_TRY(ebs_draft_read_file(draft, file));
    if (command && *command) {
        ebs_draft_forget_application(draft);
        activity->command = g_strdupv((char **)command);
        draft->command_by_option = true;
    }
    if (options)
        EBS_TRY(ebs_draft_apply_options(draft, options));
    if (activity->command && activity->directory && strchr(activity->command[0], '/')) {
        g_autofree char *typed = activity->command[0];
        activity->command[0] = ebs_path_from(NULL, typed);
    }
    activity->cpus_place = g_strdup(draft->places[EBS_SET_CPUS]);
    EBS_TRY(settle_events(draft));
    EBS_TRY(ebs_draft_settle_conflicts(draft));
    char *const *places = draft->places;
    activity->target_place =
        g_strdup(places[EBS_SET_CGROUP] ?: places[EBS_SET_USER] ?: places[EBS_SET_PROCESS_NAME]);
    return NULL;
}

ebs_error *ebs_activity_load(const ebs_activity_options *options, const char *file,
                             char *const *command, ebs_activity **activity)
{
    g_auto(ebs_draft) draft = {0};
    EBS_TRY(ebs_draft_load(&draft, options, file, command));
    *activity = g_steal_pointer(&draft.activity);
    return NULL;
}
