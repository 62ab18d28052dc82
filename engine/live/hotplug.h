/* The kernel detaches the events of a whole CPU when it goes offline, writes no record of that,
 * and does not bring them back with the CPU. A task's events need no such care. */
#pragma once

#include "engine/live/counters.h"

typedef struct {
    int64_t checked_ns;  /* it was then known to be either recorded or offline */
    uint64_t enabled_ns; /* of its witness, at that time */
} ebs_cpu_watch;

/* Opens a CPU's events again if it has come back since the last call. Returns the time from which
 * it went unrecorded, or 0 if it did not. `watch` starts as zeros. */
int64_t ebs_hotplug_reopen(ebs_cpu_watch *watch, ebs_counters *counters, int cpu);
