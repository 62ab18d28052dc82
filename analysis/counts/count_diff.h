/* What changed between two sets of results of `ebs stat`. Each repeat of each result is a run. */
#pragma once

#include "analysis/counts/counts.h"

typedef struct {
    ebs_count_row sides[2]; /* before, then after: over all runs */
    double change_pct;      /* NaN where there is no figure, or `before` is 0 */
    double p;               /* NaN with one run a side, which cannot show noise */
    bool significant;
} ebs_count_change;

/* Whether any of the selection's results holds counts. */
bool ebs_selection_has_counts(const ebs_selection *selection);

/* An error unless all of its results do. */
ebs_error *ebs_selection_require_counts(const ebs_selection *selection);

/* Gives an ebs_count_change for each event and metric that all results have, or for those in
 * `only`, unless that is NULL. Its texts are the first selection's. */
ebs_error *ebs_counts_diff(ebs_selection *const sides[2], char *const *only, ebs_notices *notices,
                           GArray **changes);

/* Whether an event grew by more than `limit_pct`, and by more than noise if that can be told. A
 * metric never does, since more of it may be better. */
bool ebs_count_regressed(const ebs_count_change *change, double limit_pct);
