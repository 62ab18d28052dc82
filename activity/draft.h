/* An activity while it is put together from a file and options, and who said what in it. */
#pragma once

#include "activity/groups.h"
#include "activity/settings.h"

typedef struct ebs_draft {
    ebs_activity *activity;
    ebs_document *document;     /* NULL without a file */
    ebs_event_group *list;      /* becomes the activity's events and metrics */
    char *places[EBS_SETTINGS]; /* where the file gave each setting, or NULL */
    bool by_option[EBS_SETTINGS];
    bool command_by_option;
    bool environment_by_option;
    bool events_by_option; /* or otherwise no longer as the file lists them */
} ebs_draft;

void ebs_draft_clear(ebs_draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_draft, ebs_draft_clear)

/* Takes a setting back to its default. */
void ebs_draft_forget(ebs_draft *draft, ebs_setting_id id);
void ebs_draft_forget_application(ebs_draft *draft);

/* Adds to the application's environment, in place of an earlier value. */
ebs_error *ebs_draft_set_variable(ebs_draft *draft, const char *name, const char *value);
