/* An activity from all that the user gave: a file, options and a command. */
#pragma once

#include "activity/options.h"

/* Defaults, then `file` (or --config if it is NULL), then the parsed options, then `command`
 * unless it is NULL. Finds every mistake that does not depend on the machine.
 * `options` may be NULL. */
ebs_error *ebs_activity_load(const ebs_activity_options *options, const char *file,
                             char *const *command, ebs_activity **activity);

/* The same, into a zeroed draft, which also tells where each setting came from. */
ebs_error *ebs_draft_load(ebs_draft *draft, const ebs_activity_options *options, const char *file,
                          char *const *command);
