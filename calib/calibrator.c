/* A glance at a short stretch catches a rate that has jumped; a study of a longer one corrects
 * small errors. Each stretch lengthens when it keeps causing changes, so that a program whose rate
 * swings is not chased for ever. */
#include "calib/calibrator.h"

#include <math.h>

#include "base/units.h"
#include "calib/period.h"

#define GLANCE_NS (80 * EBS_MS)
#define STUDY_NS (160 * EBS_MS)
#define JUMP 1.6
#define DRIFT 1.08
#define WORTHWHILE 1.03
#define FLOOD 4
#define RARE 0.8

enum {
    MOST_DOUBLINGS = 4,
    FREE_CHANGES = 3,
    CALM_STRETCHES_PER_CHANGE = 4
};

static ebs_rate_measurement since(ebs_rate_measurement start, ebs_rate_measurement now)
{
    return (ebs_rate_measurement){now.count > start.count ? now.count - start.count : 0,
                                  now.busy_ns - start.busy_ns};
}

static int64_t stretched(int64_t ns, int unrest)
{
    return ns << MAX(unrest / CALM_STRETCHES_PER_CHANGE - FREE_CHANGES, 0);
}

static void note_outcome(int *unrest, bool changed)
{
    *unrest += changed ? CALM_STRETCHES_PER_CHANGE : -1;
    *unrest = CLAMP(*unrest, 0, (FREE_CHANGES + MOST_DOUBLINGS) * CALM_STRETCHES_PER_CHANGE);
}

/* By what factor the value misses the target, in either direction. */
static double miss(const ebs_calibrator *calibrator, double rate, uint64_t period)
{
    double ratio = fmax(rate, 1e-3) / (double)period / calibrator->target;
    return fmax(ratio, 1 / ratio);
}

static bool adjust(ebs_calibrator *calibrator, ebs_rate_measurement stretch, double tolerance)
{
    double rate = (double)stretch.count / ebs_seconds(stretch.busy_ns);
    uint64_t best =
        ebs_period_choose(rate, calibrator->target, calibrator->lowest, calibrator->step);
    calibrator->too_rare = rate < RARE * calibrator->target * (double)calibrator->lowest;
    if (calibrator->period) {
        double current = miss(calibrator, rate, calibrator->period);
        if (current < tolerance || current < WORTHWHILE * miss(calibrator, rate, best))
            return false;
    }
    calibrator->period = best;
    return true;
}

bool ebs_calibrator_update(ebs_calibrator *calibrator, ebs_rate_measurement now)
{
    ebs_rate_measurement glance = since(calibrator->glance_start, now);
    double due = (double)calibrator->period * calibrator->target *
                 ebs_seconds(MAX(glance.busy_ns, GLANCE_NS));
    bool flooded = calibrator->period && glance.busy_ns > 0 && (double)glance.count > FLOOD * due;
    if (!flooded && glance.busy_ns < stretched(GLANCE_NS, calibrator->glance_unrest))
        return false;

    calibrator->glance_start = now;
    bool changed = adjust(calibrator, glance, JUMP);
    note_outcome(&calibrator->glance_unrest, changed);
    ebs_rate_measurement study = since(calibrator->study_start, now);
    bool study_ends = study.busy_ns >= stretched(STUDY_NS, calibrator->study_unrest);
    if (!changed && study_ends) {
        changed = adjust(calibrator, study, DRIFT);
        note_outcome(&calibrator->study_unrest, changed);
    }
    if (changed || study_ends)
        calibrator->study_start = now;
    return changed;
}
