/* Reads the tracepoints that tell who woke a task.
 *
 * Their own fields hold the kernel's global TIDs, while all other records give TIDs in ebs's PID
 * namespace. Within a namespace, the tracepoint of switches is recorded too, since it ties the one
 * kind to the other.
 *
 * A packet for a loopback or virtual device is delivered in a soft interrupt that the sender itself
 * runs, at the end of its call. The kernel marks that wake-up like any device's, so the tracepoint
 * of such packets is recorded too, and a wake-up that follows one at once is the sender's. */
#pragma once

#include "engine/live/openings.h"
#include "engine/plan/plan.h"
#include "engine/recorder/recorder.h"

typedef struct {
    const ebs_plan *plan;
    ebs_recorder *recorder;
    const ebs_openings *openings; /* tells which tasks are followed */
    int woken_offset;
    int next_offset;
    GHashTable *local_tids;      /* by global TID */
    GHashTable *global_tids;     /* by local TID */
    struct ebs_traced_cpu *cpus; /* by number */
} ebs_wakeups;

void ebs_wakeups_init(ebs_wakeups *wakeups, const ebs_plan *plan, ebs_recorder *recorder,
                      const ebs_openings *openings);
void ebs_wakeups_clear(ebs_wakeups *wakeups);

/* A sample of any of the tracepoints, with its raw fields. */
void ebs_wakeups_take(ebs_wakeups *wakeups, const ebs_sample_id *origin, const uint8_t *raw,
                      size_t raw_size);

/* A second sample of a wake-up, with the waker's stack. */
void ebs_wakeups_take_stack(ebs_wakeups *wakeups, ebs_decoded_sample *sample);

/* The TID no longer means the task that had it. */
void ebs_wakeups_forget(ebs_wakeups *wakeups, pid_t tid);

/* What a TID of 0 means as the next task of a switch: idle, hidden, or -1 if that is not known. */
pid_t ebs_wakeups_nameless_next(const ebs_wakeups *wakeups, int cpu);
