/* How much of what happened the results saw, over the whole of their recordings. */
#pragma once

#include "analysis/select/losses.h"

typedef struct {
    uint32_t results; /* that have the event */
    bool is_clock;
    uint32_t without_kernel; /* of those results */
    uint64_t period;         /* the longest sample-after value that it ended with */
    uint64_t counted;
    uint64_t unsampled;
    uint64_t throttles;
    uint64_t throttled_ns;
    double least_running; /* the lowest share of the time that it had a counter */
} ebs_event_coverage;

typedef struct {
    uint32_t results;
    uint32_t incomplete;
    uint32_t never_on;
    uint32_t cut_by_limit; /* stopped by max-samples or max-size */
    uint64_t samples_with_stacks;
    uint64_t complete_stacks;
    ebs_losses losses;
    uint64_t notices;
    GArray *events; /* of ebs_event_coverage, in the order of the profile's events */
    GHashTable
        *builds; /* from each module's name to its build; EBS_SEVERAL_BUILDS if they differ */
} ebs_coverage;

#define EBS_SEVERAL_BUILDS "several"

void ebs_coverage_init(ebs_coverage *coverage, guint events);
void ebs_coverage_clear(ebs_coverage *coverage);
void ebs_coverage_add(ebs_coverage *coverage, const GPtrArray *events, const ebs_result *result);
