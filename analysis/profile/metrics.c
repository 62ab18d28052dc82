#include "analysis/profile/metrics.h"

#include <math.h>

#include "base/each.h"
#include "base/units.h"

#define DEVIATIONS_FOR_95_PCT 1.96

/* A count of samples varies as Poisson's does. One sample more keeps a count of none uncertain. */
static ebs_estimate estimate_event(const ebs_profile *profile, const ebs_sums *sums,
                                   uint32_t series, bool of_total)
{
    const ebs_sums *own = &sums[series], *whole = &profile->whole[series];
    const ebs_event_quality *event = ebs_profile_event(profile, series);
    if (!whole->samples && event->least_running <= 0) /* it never had a counter */
        return (ebs_estimate){NAN, NAN, 0};
    double typical = whole->self ? whole->squares / (double)whole->self : (double)event->period;
    if (of_total)
        return (ebs_estimate){(double)own->total, ((double)own->total + typical) * typical,
                              own->total_samples};
    return (ebs_estimate){(double)own->self, own->squares + typical * typical, own->samples};
}

void ebs_profile_operands(const ebs_profile *profile, const ebs_sums *sums,
                          const ebs_series_metric *metric, bool of_total, ebs_estimate *operands)
{
    for (size_t i = 0; i < ebs_formula_operand_count(metric->formula); i++)
        operands[i] = metric->series[i] == EBS_NONE
                          ? (ebs_estimate){ebs_seconds(profile->quality.elapsed_ns), 0, EBS_EXACT}
                          : estimate_event(profile, sums, metric->series[i], of_total);
}

ebs_estimate ebs_profile_metric(const ebs_profile *profile, const ebs_sums *sums,
                                const ebs_series_metric *metric, bool of_total)
{
    ebs_estimate operands[EBS_MOST_OPERANDS];
    ebs_profile_operands(profile, sums, metric, of_total, operands);
    ebs_estimate estimate = ebs_formula_estimate(metric->formula, operands);
    if (sums == profile->whole ? metric->mixed_in_whole : metric->mixed_in_rows)
        estimate.value = estimate.variance = NAN;
    return estimate;
}

double ebs_estimate_error(ebs_estimate estimate)
{
    return DEVIATIONS_FOR_95_PCT * sqrt(estimate.variance);
}

const ebs_series_metric *ebs_profile_find_metric(const ebs_profile *profile, const char *name)
{
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        if (g_str_equal(metric->name, name))
            return metric;
    return NULL;
}

bool ebs_profile_only_feeds_metrics(const ebs_profile *profile, uint32_t series)
{
    bool feeds = false;
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        for (size_t i = 0; i < ebs_formula_operand_count(metric->formula); i++)
            feeds |= metric->series[i] == series && !ebs_formula_is_ratio(metric->formula);
    return series > 0 && feeds;
}
