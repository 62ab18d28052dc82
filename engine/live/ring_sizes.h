/* How large the rings are, and how much stack fits in them. */
#pragma once

#include "engine/live/rings.h"

enum {
    EBS_LARGEST_COPY = 63 * 1024,
    EBS_SMALLEST_COPY = 2 * 1024
};

typedef struct {
    size_t bytes[EBS_RING_KINDS]; /* 0 for a kind that the run does not need */
    bool for_bursts;              /* the rings of samples are larger than the rate needs */
    bool limited;                 /* by locked memory */
} ebs_ring_sizes;

ebs_ring_sizes ebs_ring_sizes_choose(const ebs_plan *plan);

/* Halves the largest kind; false if nothing is left to give. */
bool ebs_ring_sizes_shrink(ebs_ring_sizes *sizes);

/* One ring's size; 0 if that CPU has no such ring. */
size_t ebs_ring_size(const ebs_ring_sizes *sizes, const ebs_plan *plan, ebs_ring_kind kind,
                     int cpu);

/* The largest copy with which a ring of samples holds `seconds` of them; 0 for no copy. */
size_t ebs_ring_copy_for(const ebs_ring_sizes *sizes, const ebs_plan *plan, double seconds);

/* The next smaller copy, or 0. */
size_t ebs_smaller_copy(size_t copy);
