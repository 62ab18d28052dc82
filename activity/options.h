/* From a command line to a draft. */
#pragma once

#include "activity/activity.h"

typedef struct ebs_draft ebs_draft;

/* Collects the activity's options, --config among them, from a command line. */
typedef struct ebs_activity_options ebs_activity_options;

ebs_activity_options *ebs_activity_options_new(GOptionContext *context);
void ebs_activity_options_free(ebs_activity_options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_activity_options, ebs_activity_options_free)

/* For a command that counts events instead of sampling them, and so has no options on samples. */
ebs_activity_options *ebs_activity_options_for_counting(GOptionContext *context);
bool ebs_activity_options_counting(const ebs_activity_options *options);

/* For a command that shows samples live, and so has no options on the result's files. */
ebs_activity_options *ebs_activity_options_for_watching(GOptionContext *context);

/* What --config named, or NULL. */
const char *ebs_activity_options_config(const ebs_activity_options *options);

/* Finds the mistakes that are in the options whatever the file, for commands that take several. */
ebs_error *ebs_activity_options_check(const ebs_activity_options *options);

/* Borrows --config's file and `operands`; with neither, it holds one NULL. */
GPtrArray *ebs_activity_options_files(const ebs_activity_options *options, char *const *operands);

/* Each option overrides what the draft's file said. */
ebs_error *ebs_draft_apply_options(ebs_draft *draft, const ebs_activity_options *options);
