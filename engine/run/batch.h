/* Batch calibration: counts an activity's events over whole runs, and fixes their values. */
#pragma once

#include "activity/draft.h"
#include "base/notices.h"
#include "engine/run/signals.h"

/* What all runs of a batch share. */
typedef struct {
    const ebs_signals *signals;
    int output_fd;                 /* the applications' standard output */
    void (*say)(const char *text); /* for what cannot wait until the end */
    bool interrupted;              /* set once ebs has been asked to stop */
} ebs_batch_runs;

typedef enum {
    EBS_COUNTED_OK,
    EBS_COUNTED_FIXED,    /* it had a value, which it keeps */
    EBS_COUNTED_TOO_RARE, /* even its lowest value falls short of the rate */
    EBS_COUNTED_LEFT_OUT,
} ebs_counted_status;

typedef struct {
    char *event; /* as reported */
    ebs_counted_status status;
    double count; /* the mean over the runs; so is cpu_s */
    double cpu_s;
    double spread_pct; /* the highest count less the lowest, over the mean; NaN after one run */
    uint64_t sample_after;
    unsigned pass; /* from 1 */
} ebs_counted;

/* Runs the activity `repeat` times for each pass that its events need, and puts the values that it
 * chooses into the draft. `counted` gets an ebs_counted for each of the activity's events. */
ebs_error *ebs_count_and_fix(ebs_batch_runs *runs, ebs_draft *draft, unsigned repeat,
                             GArray **counted, ebs_notices *notices);
