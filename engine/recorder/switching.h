/* Keeps each task's scheduling state, and writes its changes while sampling is on. While it is
 * off, running time goes to the task's unrecorded CPU time. */
#pragma once

#include "engine/recorder/tasks.h"

typedef struct {
    ebs_tasks *tasks;
    const ebs_setup *setup; /* without `has_switches`, nothing is written */
    int64_t last_loss_ns;
} ebs_switching;

/* A task that is new to the table, in the state that it has there. */
void ebs_switching_found(ebs_switching *switching, ebs_task *task);
void ebs_switching_born(ebs_switching *switching, ebs_task *task);

void ebs_switching_in(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu);
void ebs_switching_out(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu,
                       bool preempted, uint32_t next);
void ebs_switching_wake(ebs_switching *switching, ebs_task *task, int64_t time_ns, uint32_t waker);

/* The kernel may give the stack of one wake-up twice: to the waker's event and to the woken's. */
bool ebs_switching_has_waker_stack(const ebs_task *task, int64_t time_ns);
void ebs_switching_set_waker_stack(ebs_switching *switching, ebs_task *task, int64_t time_ns,
                                   uint32_t stack);

/* `cpu` is -1 if its exit was not seen. */
void ebs_switching_exit(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu,
                        uint32_t next);

/* Its record ends here, though it lives on. */
void ebs_switching_leave(ebs_switching *switching, ebs_task *task, int64_t time_ns);

/* Decides for the tasks that were found runnable and have not switched since. */
void ebs_switching_settle(ebs_switching *switching);

/* For a batch that begins a segment: lists the stacks that tasks hold, and gives them new IDs. The
 * futexes that they wait on are named again. */
void ebs_switching_hold_stacks(ebs_switching *switching);

/* Call these just after the journal begins a window, and just before it ends one. */
void ebs_switching_begin_window(ebs_switching *switching);
void ebs_switching_end_window(ebs_switching *switching, int64_t time_ns);
