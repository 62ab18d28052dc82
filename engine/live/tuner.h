/* Decides, during the run, each calibrated event's value and how much stack to copy. */
#pragma once

#include "calib/allowance.h"
#include "calib/busy_meter.h"
#include "engine/live/counters.h"

typedef struct {
    ebs_calibrator calibrator; /* a target of 0 for an event that needs no measuring */
    ebs_busy_meter meter;      /* used on whole CPUs */
    bool takes_every_hit;      /* until `allowance` runs out */
    ebs_allowance allowance;
} ebs_tuned_event;

typedef struct {
    ebs_counters *counters;
    ebs_rings *rings;

    ebs_tuned_event *events;
    bool measures;
    int64_t next_clones_check_ns;
    int64_t next_limit_check_ns;
    int64_t next_measure_ns;
    int64_t last_change_ns; /* of any calibrator's value */
    uint64_t samples_at_measure;

    ebs_stack_demand demand; /* since the copy last changed */
    size_t ceiling;          /* lowered while the collector falls behind */
    int64_t last_strain_ns;
    int64_t last_lowering_ns;
    uint64_t lost_samples;
} ebs_tuner;

void ebs_tuner_init(ebs_tuner *tuner, ebs_counters *counters, ebs_rings *rings);
void ebs_tuner_clear(ebs_tuner *tuner);

/* Changes what the counters want. */
void ebs_tuner_update(ebs_tuner *tuner);
