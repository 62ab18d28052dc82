#include "analysis/profile/shares.h"

#include <math.h>

#include "analysis/statistics.h"

double ebs_profile_pct(const ebs_profile *profile, uint32_t series, uint64_t weight)
{
    uint64_t whole = profile->whole[series].self;
    return whole ? 100.0 * (double)weight / (double)whole : 0;
}

/* Time off the CPU is measured, so only the rest has an error. */
static ebs_weighed sampled_part(const ebs_profile *profile, const ebs_sums *sums, uint32_t series)
{
    uint64_t sum = sums[series].self;
    if (profile->from_switches)
        sum -= sums[EBS_SERIES_PREEMPTION].self + sums[EBS_SERIES_SYNCHRONIZATION].self;
    return (ebs_weighed){(double)sum, sums[series].squares};
}

double ebs_profile_error_pct(const ebs_profile *profile, const ebs_sums *sums, uint32_t series)
{
    ebs_weighed part = sampled_part(profile, sums, series);
    ebs_weighed whole = sampled_part(profile, profile->whole, series);
    if (profile->from_switches && part.squares == 0)
        return 0;
    return ebs_share_error(part, whole) * ebs_profile_pct(profile, series, (uint64_t)whole.sum);
}

double ebs_profile_ratio(const ebs_profile *profile, const ebs_sums *sums,
                         const ebs_series_ratio *ratio, bool of_total)
{
    const ebs_sums *of = &sums[ratio->of], *per = &sums[ratio->per];
    uint64_t samples =
        of_total ? MIN(of->total_samples, per->total_samples) : MIN(of->samples, per->samples);
    if (samples < EBS_FEWEST_RATIO_SAMPLES ||
        (sums == profile->whole ? ratio->mixed_in_whole : ratio->mixed_in_rows))
        return NAN;
    return of_total ? (double)of->total / (double)per->total : (double)of->self / (double)per->self;
}

double ebs_profile_mean(const ebs_profile *profile, const ebs_sums *sums, uint32_t series,
                        bool of_total)
{
    return (double)(of_total ? sums[series].total : sums[series].self) /
           MAX(profile->ranks[series], 1);
}
