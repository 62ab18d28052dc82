/* Turns the signals sent to ebs into something to poll, without changing what an application
 * inherits. Make it before any thread. The signals stay blocked afterwards, so that a closed pipe
 * or a full file gives an error, not a death. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct {
    int fd;
    sigset_t original_mask;
    struct sigaction original_child_action;
} ebs_signals;

ebs_error *ebs_signals_new(ebs_signals **out);
void ebs_signals_free(ebs_signals *signals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_signals, ebs_signals_free)

/* The next signal that has arrived, or 0. */
int ebs_signals_next(const ebs_signals *signals);

/* Whether it asks ebs to stop: SIGINT, SIGTERM, or SIGHUP unless under nohup. */
bool ebs_signal_interrupts(int number);

/* For a child that is about to exec. */
void ebs_signals_restore(const ebs_signals *signals);

/* Whether it is a SIGTSTP and a SIGCONT has come since, or the reverse. */
bool ebs_signal_is_outdated(int number);

/* Does what SIGTSTP would have done: returns once ebs has been continued. */
void ebs_signals_suspend(void);

/* Ends ebs by that signal. Returns only if it cannot, as in the first process of a container. */
void ebs_signals_die_of(int number);
