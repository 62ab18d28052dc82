/* How each function's metrics changed between two sets of runs. */
#pragma once

#include "analysis/diff/matching.h"

typedef struct {
    const ebs_series_metric *metric; /* as the first run has it */
    const char *function;            /* "[total]" in each metric's first row */
    const char *module;              /* NULL there */
    bool is_total;
    const ebs_label *group; /* as in ebs_diff_row */
    ebs_estimate before;    /* of the mean run */
    ebs_estimate after;
    double p; /* before allowing for the number of rows */
    bool significant;
} ebs_metric_change;

/* Of ebs_metric_change: by metric, the significant and then the best sampled first. A function has
 * a row only if both sides give it a value. The texts are the runs' and the matching's. */
GArray *ebs_diff_metrics(const ebs_runs *runs, const ebs_matching *matching);
