#include "analysis/profile/shares.h"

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

double ebs_profile_mean(const ebs_profile *profile, const ebs_sums *sums, uint32_t series,
                        bool of_total)
{
    return (double)(of_total ? sums[series].total : sums[series].self) /
           MAX(profile->ranks[series], 1);
}
