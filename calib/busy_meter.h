/* An event on whole CPUs is enabled while they are idle too, but its rate is wanted for busy time.
 * Each event has a meter of its own CPUs: on a hybrid CPU the scheduler fills one kind of core
 * first, so the idle time of all CPUs says little about either kind. */
#pragma once

#include "calib/calibrator.h"

/* Running totals at one moment. */
typedef struct {
    int64_t time_ns;
    uint64_t count;
    int64_t enabled_ns; /* summed over its CPUs */
    int64_t idle_ns;    /* likewise; this runs on through a pause */
    int cpus;
} ebs_cpu_reading;

/* Starts at zero. */
typedef struct {
    ebs_cpu_reading last;
    ebs_rate_measurement sum;
} ebs_busy_meter;

/* Returns the totals so far. A stretch with a pause in it is left out, since its idle time cannot
 * be divided between the pause and the rest. */
ebs_rate_measurement ebs_busy_meter_add(ebs_busy_meter *meter, ebs_cpu_reading now);
