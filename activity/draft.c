#include "activity/draft.h"

#include <string.h>

void ebs_draft_clear(ebs_draft *draft)
{
    ebs_activity_free(draft->activity);
    ebs_document_free(draft->document);
    ebs_event_group_free(draft->list);
    for (int id = 0; id < EBS_SETTINGS; id++)
        g_free(draft->places[id]);
}

void ebs_draft_forget(ebs_draft *draft, ebs_setting_id id)
{
    const ebs_setting *setting = &ebs_activity_settings[id];
    void *field = (char *)draft->activity + setting->offset;
    g_clear_pointer(&draft->places[id], g_free);
    if (setting->initial)
        ebs_error_free(ebs_setting_parse(setting, setting->initial, NULL, draft->activity));
    else if (setting->type == &ebs_type_choice)
        *(ebs_choice *)field = EBS_UNSET;
    else if (setting->type == &ebs_type_count)
        *(uint64_t *)field = 0;
    else if (setting->type == &ebs_type_pids)
        g_array_set_size(*(GArray **)field, 0);
    else if (setting->type == &ebs_type_path)
        g_clear_pointer((char **)field, g_free);
}

void ebs_draft_forget_application(ebs_draft *draft)
{
    g_clear_pointer(&draft->activity->command, g_strfreev);
    g_clear_pointer(&draft->activity->environment, g_strfreev);
    for (int id = 0; id < EBS_SETTINGS; id++)
        if (g_strcmp0(ebs_activity_settings[id].element, "application") == 0)
            ebs_draft_forget(draft, id);
}

ebs_error *ebs_draft_set_variable(ebs_draft *draft, const char *name, const char *value)
{
    GStrv *environment = &draft->activity->environment;
    if (!*name || strchr(name, '='))
        return ebs_error_usage("'%.60s' is not a variable's name; give name and value apart", name);
    if (*environment && g_strv_length(*environment) >= EBS_MOST_VARIABLES)
        return ebs_error_usage("there are too many variables; the limit is %d", EBS_MOST_VARIABLES);
    *environment = g_environ_setenv(*environment, name, value, TRUE);
    return NULL;
}

static ebs_error *settle_events(ebs_draft *draft)
{
    ebs_event_group *list = draft->list;
    const ebs_event_setting *none = ebs_events_find(list->events, EBS_NO_EVENTS);
    if (none && list->events->len > 1)
        return ebs_error_at(ebs_error_usage("the event 'none' means no samples, so it cannot stand "
                                            "beside other events; remove one or the other"),
                            none->place);
    if (none)
        g_ptr_array_set_size(list->events, 0);
    else if (list->events->len == 0)
        g_ptr_array_add(list->events, ebs_event_setting_new(EBS_DEFAULT_EVENT));
    EBS_TRY(ebs_event_group_settle(list));
    g_ptr_array_unref(draft->activity->events);
    g_ptr_array_unref(draft->activity->ratios);
    draft->activity->events = g_ptr_array_ref(list->events);
    draft->activity->ratios = g_ptr_array_ref(list->ratios);
    return NULL;
}

ebs_error *ebs_draft_load(ebs_draft *draft, const ebs_activity_options *options, const char *file,
                          char *const *command)
{
    ebs_activity *activity = draft->activity = ebs_activity_new();
    draft->list = ebs_event_group_new();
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
    return ebs_draft_settle_conflicts(draft);
}

ebs_error *ebs_activity_load(const ebs_activity_options *options, const char *file,
                             char *const *command, ebs_activity **activity)
{
    g_auto(ebs_draft) draft = {0};
    EBS_TRY(ebs_draft_load(&draft, options, file, command));
    *activity = g_steal_pointer(&draft.activity);
    return NULL;
}
