/* What the commands that carry out an activity share: their command line and their exit status. */
#pragma once

#include "activity/load.h"
#include "engine/run/loop.h"

enum {
    EBS_EXIT_RUN_FAILED = 125
};

/* Parses the command line, to whose `context` the activity's `options` have been added. */
ebs_error *ebs_launching_parse(GOptionContext *context, const ebs_activity_options *options,
                               char **argv, ebs_activity **activity);

/* How ebs is to end. */
typedef struct {
    int status;
    int signal; /* that the application died of, or 0 */
} ebs_ending;

/* Prints and frees `error`. */
ebs_ending ebs_launching_fail(ebs_error *error);

/* After ebs_loop_end_application: waits for the application, unless the activity detaches. */
ebs_ending ebs_launching_wait(const ebs_activity *activity, ebs_loop *loop);

/* Dies of the signal, if there is one: a shell goes on with a script or a loop after Ctrl-C if its
 * child merely exits, whatever the status. Otherwise it returns the status. */
int ebs_launching_end(ebs_ending ending);
