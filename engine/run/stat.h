/* The runs of `ebs stat`: counts an activity once or several times, and may keep a result. */
#pragma once

#include "engine/run/counting.h"

typedef struct {
    const char *output; /* the pattern of -o, or NULL for no result */
    bool by_cpu;
    bool by_thread;
    int64_t interval_ns; /* 0 for none */
    unsigned repeats;
    /* Gets the counts of each interval or run, with their repeat, in the time since the first run's
     * start. Their events are those of ebs_stat_setup. */
    void (*take)(void *context, const ebs_counted_interval *interval);
    void *context;
} ebs_stat_options;

typedef struct ebs_stat ebs_stat;

/* Borrows `plan`, whose notices grow. Starts nothing, but ebs's signals are blocked from here on.
 */
ebs_error *ebs_stat_new(const ebs_plan *plan, const ebs_stat_options *options, ebs_stat **out);
void ebs_stat_free(ebs_stat *stat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_stat, ebs_stat_free)

/* Its events are the plan's, and then the times of result/counts.h. */
const ebs_setup *ebs_stat_setup(const ebs_stat *stat);

/* Counts the next run. `*loop` lasts until the next call, for seeing to the application. */
ebs_error *ebs_stat_run(ebs_stat *stat, ebs_loop **loop);

/* Completes the result. `*path` is NULL if there is none, or if it went to a device. */
ebs_error *ebs_stat_finish(ebs_stat *stat, const char **path);
