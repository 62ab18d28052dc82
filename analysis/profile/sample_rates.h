/* How many samples of an event were taken, and how many events they stood for, over time. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    uint64_t samples;
    uint64_t weight;
    int64_t recorded_ns;
    bool lost; /* some samples from this interval were lost */
} ebs_sample_bin;

/* Cuts the time from `start_ns` into `count` intervals, and returns `count` bins for each event in
 * turn. The caller frees them. */
ebs_sample_bin *ebs_view_bin_samples(const ebs_view *view, int64_t start_ns, int64_t interval_ns,
                                     size_t count);
