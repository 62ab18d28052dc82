/* Follows one event's rate during a run, and says when its sample-after value should change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t count;
    int64_t busy_ns; /* the CPU time in which it was counted */
} ebs_rate_measurement;

/* Set the first three; the rest starts at zero. */
typedef struct {
    double target; /* samples a second of busy CPU */
    uint64_t lowest;
    uint64_t step;

    uint64_t period; /* 0 until the rate is known */
    bool too_rare;   /* even the lowest value misses the target */
    ebs_rate_measurement glance_start;
    ebs_rate_measurement study_start;
    int glance_unrest;
    int study_unrest;
} ebs_calibrator;

/* Takes the running totals. Returns true if `period` has changed. */
bool ebs_calibrator_update(ebs_calibrator *calibrator, ebs_rate_measurement now);
