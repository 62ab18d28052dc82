/* Reads the scheduler's tracepoints. Their own fields hold the kernel's global TIDs, while all
 * other records give TIDs in ebs's PID namespace. Within a namespace, the tracepoint of switches is
 * recorded too, since it ties the one kind to the other. */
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
    GHashTable *local_tids;  /* by global TID */
    GHashTable *global_tids; /* by local TID */
    ebs_cpuset *going_idle;  /* the CPUs whose last switch was to the idle task */
} ebs_wakeups;

void ebs_wakeups_init(ebs_wakeups *wakeups, const ebs_plan *plan, ebs_recorder *recorder,
                      const ebs_openings *openings);
void ebs_wakeups_clear(ebs_wakeups *wakeups);

/* A sample of either tracepoint, with its raw fields. */
void ebs_wakeups_take(ebs_wakeups *wakeups, const ebs_sample_id *origin, const uint8_t *raw,
                      size_t raw_size);

/* The TID no longer means the task that had it. */
void ebs_wakeups_forget(ebs_wakeups *wakeups, pid_t tid);

/* What a TID of 0 means as the next task of a switch: idle, hidden, or -1 if that is not known. */
pid_t ebs_wakeups_nameless_next(const ebs_wakeups *wakeups, int cpu);
