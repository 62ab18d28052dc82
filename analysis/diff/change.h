/* Whether counts differ between two sets of runs by more than noise. */
#pragma once

#include "analysis/statistics.h"

/* The chance that a comparison of like with like marks anything at all. */
#define EBS_FALSE_ALARMS 0.025

/* One row's figures over the runs of one side. A run that lacks the row adds nothing. */
typedef struct {
    double runs;
    double sum;            /* of the weights in all runs */
    double squares;        /* of the samples' weights */
    double run_squares;    /* of each run's sum */
    double typical_weight; /* of all the event's samples on this side */
} ebs_side;

typedef struct {
    ebs_side before;
    ebs_side after;
} ebs_change;

/* The square of the run-to-run noise as a share of the mean, in one event's rows as a whole. */
double ebs_common_noise(const ebs_change *changes, size_t count);

/* By sampling error alone. */
ebs_test ebs_test_samples(const ebs_change *change);

/* By run-to-run noise too, where there are enough runs. */
ebs_test ebs_test_change(const ebs_change *change, double common_noise);
