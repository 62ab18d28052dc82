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
    else if (setting->type == &ebs_type_period || setting->type == &ebs_type_triggers)
        ebs_error_free(ebs_setting_parse(setting, "none", NULL, draft->activity));
    else if (setting->type == &ebs_type_path || setting->type == &ebs_type_name)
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
