/* Tells which functions of different runs, and so of different builds, are the same. */
#pragma once

#include "analysis/diff/runs.h"

typedef struct ebs_matching ebs_matching;

/* The runs must outlive it. */
ebs_matching *ebs_matching_new(const ebs_runs *runs);
void ebs_matching_free(ebs_matching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_matching, ebs_matching_free)

/* The number that all runs have for the function of a profile's node. A group's is 0: "[total]". */
uint32_t ebs_matching_id(const ebs_matching *matching, const ebs_profile *profile, uint32_t node);

/* The function's name without its build's marks, and its module on the later side that has it. */
ebs_label ebs_matching_label(const ebs_matching *matching, uint32_t id);
