/* One run of an activity in which some of its events are counted, and none is sampled. */
#pragma once

#include "engine/live/count_sites.h"
#include "engine/run/signals.h"

/* What all passes of a batch share. */
typedef struct {
    const ebs_signals *signals;
    int output_fd;                 /* the applications' standard output */
    void (*say)(const char *text); /* for what cannot wait until the end */
    bool interrupted;              /* set once ebs has been asked to stop */
} ebs_counting;

/* Fills one of `counts` for each of `events`, which are ebs_planned_event pointers. It is an error
 * if the application fails, or if ebs is interrupted. */
ebs_error *ebs_count_pass(ebs_counting *counting, const ebs_plan *plan, const GPtrArray *events,
                          ebs_count *counts);
