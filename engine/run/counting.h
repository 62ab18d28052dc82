/* A run that counts: the counters as a client of the loop. */
#pragma once

#include "engine/live/count_sites.h"
#include "engine/run/loop.h"

/* What was counted in one interval of a run, or in all of it. */
typedef struct {
    GArray *counts;        /* of ebs_recorded_count, with no repeat and no times */
    const GArray *threads; /* as ebs_count_sites_threads gives them */
    int64_t epoch_ns;      /* the run's start, on the rings' clock */
    int64_t start_ns;      /* since then */
    int64_t end_ns;
    int64_t enabled_ns; /* the part of that which was neither delayed nor paused */
    /* When calibrating a whole machine: by event, how long its CPUs were idle meanwhile. The kinds
     * of core differ, since the scheduler fills the fast ones first. */
    int64_t idle_ns[EBS_MAX_EVENTS];
} ebs_counted_interval;

typedef struct {
    ebs_count_request request;
    int64_t interval_ns; /* 0 for one interval that covers the run */
    void (*take)(void *context, const ebs_counted_interval *interval);
    void *context;
} ebs_counting;

/* Opens the counters, starts `loop` and runs it. On failure nothing has been started. */
ebs_error *ebs_counting_run(const ebs_counting *counting, ebs_loop *loop, ebs_stop_reason *reason);

/* Nothing is sampled, so neither a number of samples nor a size can end a run. This gives a plan
 * that relies on them a duration, with a notice. */
void ebs_counting_bound_duration(ebs_plan *plan);
