/* The figures that are worked out from a row's sums, which are by series. */
#pragma once

#include "analysis/profile/profile.h"

enum {
    EBS_FEWEST_RATIO_SAMPLES = 20 /* of each of its events */
};

double ebs_profile_pct(const ebs_profile *profile, uint32_t series, uint64_t weight);

/* Half the 95% interval of the self share, in points. */
double ebs_profile_error_pct(const ebs_profile *profile, const ebs_sums *sums, uint32_t series);

/* NaN where it is mixed, or there are too few samples. `sums` may be the profile's `whole`. */
double ebs_profile_ratio(const ebs_profile *profile, const ebs_sums *sums,
                         const ebs_series_ratio *ratio, bool of_total);

/* Over the ranks that were sampling the series. */
double ebs_profile_mean(const ebs_profile *profile, const ebs_sums *sums, uint32_t series,
                        bool of_total);
