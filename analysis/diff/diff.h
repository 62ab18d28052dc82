/* What changed between two sets of runs, function by function. */
#pragma once

#include "analysis/diff/runs.h"

typedef struct {
    const char *function; /* "[total]" in each event's first row */
    const char *module;   /* NULL there */
    uint32_t event;       /* an index in the runs' events */
    bool is_total;
    bool is_clock;
    double before; /* self, in events: the mean of the runs */
    double after;
    double change_pct; /* NaN where `before` is 0 */
    double p;          /* before allowing for the number of rows */
    bool significant;
} ebs_diff_row;

typedef struct {
    GArray
        *rows; /* of ebs_diff_row: by event, the significant and then the largest changes first */
    ebs_labels *labels;
} ebs_diff;

void ebs_diff_runs(const ebs_runs *runs, ebs_diff *diff);

void ebs_diff_clear(ebs_diff *diff);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_diff, ebs_diff_clear)

/* It grew significantly, and by more than `limit_pct`; from nothing is by more than any. */
bool ebs_diff_regressed(const ebs_diff_row *row, double limit_pct);
