/* A launched application. It keeps ebs's streams, terminal, process group, signal dispositions,
 * limits and affinity as they were when ebs started. */
#pragma once

#include <sys/resource.h>

#include "activity/activity.h"
#include "engine/run/signals.h"

typedef struct ebs_application ebs_application;

/* Forks, and holds the child before its exec, so that events can be opened on it. Call it before
 * making threads or changing limits. With `output_fd` not -1, the application's standard output
 * goes there. Borrows `activity` and `signals`. */
ebs_error *ebs_application_new(const ebs_activity *activity, const ebs_signals *signals,
                               int output_fd, ebs_application **out);

/* A child that is still held ends without running; a released one is left alone. */
void ebs_application_free(ebs_application *application);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_application, ebs_application_free)

pid_t ebs_application_pid(const ebs_application *application);

/* Gives up ebs's own copy of every descriptor that the application has inherited, but for standard
 * error, so that a pipe ends when the application closes it. No other can be launched after this.
 */
void ebs_application_leave_streams(const ebs_application *application);

/* Lets it exec, and returns once it has. */
ebs_error *ebs_application_release(ebs_application *application);

/* Deals with a signal that ebs got: SIGCHLD collects the exit status, and any other is passed on
 * unless the application has had it too. */
void ebs_application_signal(ebs_application *application, int number);

/* Released, and not yet ended. */
bool ebs_application_is_running(ebs_application *application);

/* By a signal, such as SIGTSTP. */
bool ebs_application_is_stopped(const ebs_application *application);

/* The signal that it died of; 0 if there was none, and if ebs ended it. */
int ebs_application_fatal_signal(const ebs_application *application);

/* Its exit status, or 128 + N after signal N; 0 while it runs, and if ebs ended it. */
int ebs_application_status(const ebs_application *application);

/* Of it and the children that it waited for; NULL while it runs. */
const struct rusage *ebs_application_usage(const ebs_application *application);

/* For an activity with `terminate`: SIGTERM to it and its descendants, then SIGKILL. */
void ebs_application_terminate(ebs_application *application);
