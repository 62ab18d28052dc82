/* A profile's metrics, worked out from the sums of a row or of the whole. */
#pragma once

#include "analysis/profile/profile.h"

/* Fills in what each operand comes to in a row's sums; `of_total` counts callees too. */
void ebs_profile_operands(const ebs_profile *profile, const ebs_sums *sums,
                          const ebs_series_metric *metric, bool of_total, ebs_estimate *operands);

/* NaN where it is mixed, or rests on too few samples. `sums` may be the profile's `whole`. */
ebs_estimate ebs_profile_metric(const ebs_profile *profile, const ebs_sums *sums,
                                const ebs_series_metric *metric, bool of_total);

/* Half the 95% interval. */
double ebs_estimate_error(ebs_estimate estimate);

/* NULL if there is none of that name. */
const ebs_series_metric *ebs_profile_find_metric(const ebs_profile *profile, const char *name);

/* Whether the event is there only for formulas that are longer than a ratio, as most of top-down's
 * are. The first event never is. */
bool ebs_profile_only_feeds_metrics(const ebs_profile *profile, uint32_t series);
