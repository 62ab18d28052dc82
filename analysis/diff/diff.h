/* What changed between two sets of runs, function by function. */
#pragma once

#include "analysis/diff/metric_diff.h"

typedef struct {
    const char *function;   /* "[total]" in each event's first row */
    const char *module;     /* NULL there */
    const ebs_label *group; /* likewise, and where no key makes groups */
    uint32_t event;         /* an index in the runs' events */
    uint32_t id;            /* of the function; for an inlined part, of the one that holds it */
    bool is_total;
    bool is_clock;
    double before; /* self or total, in events: the mean of the runs */
    double after;
    double change_pct; /* NaN where `before` is 0 */
    double p;          /* before allowing for the number of rows */
    bool significant;
} ebs_diff_row;

typedef struct {
    /* Of ebs_diff_row: by event, the significant and then the largest changes first. */
    GArray *rows;
    GArray *parts;   /* likewise: the heavy inlined parts of those, which are not tested */
    GArray *metrics; /* of ebs_metric_change */
} ebs_diff;

/* The names are the matching's. */
void ebs_diff_runs(const ebs_runs *runs, const ebs_matching *matching, ebs_diff *diff);

void ebs_diff_clear(ebs_diff *diff);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_diff, ebs_diff_clear)

/* The weight of one of the event's samples on that side, by which chance is judged. */
double ebs_typical_weight(const ebs_runs *runs, int side, const char *event);
