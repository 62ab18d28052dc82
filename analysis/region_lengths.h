/* How often each region ran, and for how long. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    const char *name; /* the selection keeps it */
    uint64_t count;   /* of the instances, flawed ones too */
    int64_t total_ns;
    /* Of those whose length is known; EBS_NO_TIME if there is none. */
    int64_t median_ns;
    int64_t p99_ns;
    int64_t longest_ns;
    uint64_t never_ended;
    uint64_t ended_twice;
    uint64_t cut;
} ebs_region_lengths;

/* Visits the instances that overlap the view's range and pass its filters, each thread's in order
 * of their starts. */
void ebs_view_scan_regions(const ebs_view *view,
                           void (*visit)(void *context, const ebs_region *region, const char *name),
                           void *context);

/* Gives a table from each name to its ebs_region_lengths, over all results. Adds a notice for ends
 * that belong to no region, and for regions that were lost. */
ebs_error *ebs_measure_regions(ebs_selection *selection, ebs_notices *notices, GHashTable **table);
