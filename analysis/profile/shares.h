/* The figures that are worked out from a row's sums, which are by series. */
#pragma once

#include "analysis/profile/profile.h"

double ebs_profile_pct(const ebs_profile *profile, uint32_t series, uint64_t weight);

/* Half the 95% interval of the self share, in points. */
double ebs_profile_error_pct(const ebs_profile *profile, const ebs_sums *sums, uint32_t series);

/* Over the ranks that were sampling the series. */
double ebs_profile_mean(const ebs_profile *profile, const ebs_sums *sums, uint32_t series,
                        bool of_total);
