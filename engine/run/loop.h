/* The one loop of a run, whether it samples or counts. It launches the application, keeps the delay
 * and the duration, takes signals and --control, and decides when the activity ends. Everything
 * else is a client: the collector, the counters, a line of progress. Times are since the
 * activity's start.
 *
 * The order of calls is: new; open events on the target; add; start; run; end_application; wait. */
#pragma once

#include "engine/live/target.h"
#include "engine/run/application.h"

typedef struct ebs_loop ebs_loop;

typedef struct {
    void *context;
    /* Called in every turn of the loop, whoever woke it. It does what is due, and says what is to
     * wake the loop next, with ebs_loop_wake_at and ebs_loop_wake_on. */
    void (*step)(void *context, ebs_loop *loop);
    /* Called when the delay ends, and at each pause and resumption. May be NULL. */
    void (*set_enabled)(void *context, bool enabled);
    /* Called for `mark NAME` on --control; `name` is NULL after a bare `mark`. May be NULL. */
    void (*set_phase)(void *context, const char *name);
    /* Called for each signal; but for SIGTSTP only just before ebs stops, and then with SIGCONT as
     * soon as it goes on. May be NULL. */
    void (*take_signal)(void *context, int number);
    /* Called once the activity has ended, before the result is finished. May be NULL. */
    void (*end)(void *context, ebs_loop *loop);
} ebs_loop_client;

/* Borrows `plan` and `signals`. Forks the application, if there is one, and holds it before its
 * exec. With `output_fd` not -1, its standard output goes there. */
ebs_error *ebs_loop_new(const ebs_plan *plan, const ebs_signals *signals, int output_fd,
                        ebs_loop **out);
void ebs_loop_free(ebs_loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_loop, ebs_loop_free)

const ebs_target *ebs_loop_target(const ebs_loop *loop);
ebs_application *ebs_loop_application(const ebs_loop *loop); /* NULL without one */

/* Neither delayed nor paused. A client starts in this state without being told. */
bool ebs_loop_is_enabled(const ebs_loop *loop);

void ebs_loop_add(ebs_loop *loop, ebs_loop_client client);

/* Lets the application exec. `epoch_ns` is the activity's start, on the rings' clock. */
ebs_error *ebs_loop_start(ebs_loop *loop, int64_t epoch_ns);

/* Returns when the activity ends. No client is called after that. */
ebs_stop_reason ebs_loop_run(ebs_loop *loop);

/* Terminates the application, if the activity says so. */
void ebs_loop_end_application(ebs_loop *loop);

/* Its PID while it runs, else 0. */
pid_t ebs_loop_running_application(const ebs_loop *loop);

/* Waits for the application, passing signals on and answering --control. */
void ebs_loop_wait(ebs_loop *loop);

/* Whether a signal has asked ebs to stop, so that it should start no further run. */
bool ebs_loop_was_interrupted(const ebs_loop *loop);

/* For clients. */

int64_t ebs_loop_now(const ebs_loop *loop);
void ebs_loop_wake_at(ebs_loop *loop, int64_t time_ns);
void ebs_loop_wake_on(ebs_loop *loop, int readable_fd);
bool ebs_loop_was_woken_by(const ebs_loop *loop, int fd);

/* Whether there was an application or an attached process, and none of them is left. */
bool ebs_loop_target_has_ended(ebs_loop *loop);

/* Ends the activity after this turn. The first reason stands. */
void ebs_loop_stop(ebs_loop *loop, ebs_stop_reason reason);
