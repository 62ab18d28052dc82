#include "analysis/diff/change.h"

#include <math.h>

/* A few runs tell little about one row's noise, so the other rows' has this much of a say. */
#define BORROWED 0.5

static double degrees_of_freedom(const ebs_change *change)
{
    return change->before.runs + change->after.runs - 2;
}

static double deviations(const ebs_side *side)
{
    return fmax(side->run_squares - side->sum * side->sum / side->runs, 0);
}

static double run_variance(const ebs_change *change)
{
    return (deviations(&change->before) + deviations(&change->after)) / degrees_of_freedom(change);
}

static double overall_mean(const ebs_change *change)
{
    return (change->before.sum + change->after.sum) / (change->before.runs + change->after.runs);
}

double ebs_common_noise(const ebs_change *changes, size_t count)
{
    double variances = 0, means = 0;
    for (size_t i = 0; i < count && degrees_of_freedom(&changes[i]) > 0; i++) {
        variances += run_variance(&changes[i]);
        means += pow(overall_mean(&changes[i]), 2);
    }
    return means > 0 ? variances / means : 0;
}

/* With unequal weights: the weight of as many equal samples as would be just as uncertain.
 * A row with few samples may have missed the event's heavy ones. */
static double effective_weight(const ebs_side *side)
{
    return fmax(side->sum > 0 ? side->squares / side->sum : 0, side->typical_weight);
}

/* If nothing changed, a sample is on either side in proportion to how densely it was sampled. */
ebs_test ebs_test_samples(const ebs_change *change)
{
    double weight_before = effective_weight(&change->before);
    double weight_after = effective_weight(&change->after);
    double before = change->before.sum / weight_before, after = change->after.sum / weight_after;
    double density = change->before.runs / weight_before;
    double share = density / (density + change->after.runs / weight_after);
    return (ebs_test){.p = ebs_binomial_p(before, after, share),
                      .least_p = fmin(2 * pow(fmin(share, 1 - share), before + after), 1)};
}

static double test_runs(const ebs_change *change, double common_noise)
{
    const ebs_side *before = &change->before, *after = &change->after;
    double difference = after->sum / after->runs - before->sum / before->runs;
    double borrowed = common_noise * pow(overall_mean(change), 2);
    double variance = (run_variance(change) + BORROWED * borrowed) / (1 + BORROWED);
    if (variance <= 0)
        return difference == 0;
    return ebs_student_p(difference / sqrt(variance * (1 / before->runs + 1 / after->runs)),
                         degrees_of_freedom(change) * (1 + BORROWED));
}

ebs_test ebs_test_change(const ebs_change *change, double common_noise)
{
    ebs_test test = ebs_test_samples(change);
    if (degrees_of_freedom(change) > 0)
        test.p = fmax(test.p, test_runs(change, common_noise));
    return test;
}
