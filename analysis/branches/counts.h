/* What branch records say about one branch, or about several together. */
#pragma once

#include "result/fields.h"

typedef struct {
    uint64_t taken;
    uint64_t judged; /* those for which the processor said whether it had predicted them */
    uint64_t mispredicted;
    uint64_t timed;  /* those that came with a number of cycles */
    uint64_t cycles; /* since the taken branch before each */
} ebs_branch_counts;

static inline void ebs_branch_counts_add(ebs_branch_counts *sum, const ebs_branch_counts *more)
{
    sum->taken += more->taken;
    sum->judged += more->judged;
    sum->mispredicted += more->mispredicted;
    sum->timed += more->timed;
    sum->cycles += more->cycles;
}

static inline void ebs_branch_count(ebs_branch_counts *sum, const ebs_branch *branch)
{
    sum->taken++;
    sum->judged += !!(branch->flags & (EBS_BRANCH_MISPREDICTED | EBS_BRANCH_PREDICTED));
    sum->mispredicted += !!(branch->flags & EBS_BRANCH_MISPREDICTED);
    sum->timed += branch->cycles > 0;
    sum->cycles += branch->cycles;
}
