/* Tells which functions of different runs, and so of different builds, are the same. */
#pragma once

#include "analysis/diff/runs.h"

typedef struct ebs_matching ebs_matching;

/* The runs must outlive it. */
ebs_matching *ebs_matching_new(const ebs_runs *runs);
void ebs_matching_free(ebs_matching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_matching, ebs_matching_free)

/* The number that all runs have for a profile's node: its function within its group. The function
 * of a group's own node is "[total]". 0 is that of all groups together, and so of the only one
 * where no key makes groups. */
uint32_t ebs_matching_id(const ebs_matching *matching, const ebs_profile *profile, uint32_t node);

/* The function's name without its build's marks, and its module on the later side that has it. */
ebs_label ebs_matching_label(const ebs_matching *matching, uint32_t id);

/* What tells its group from the others, for as long as the matching lasts; NULL if it has none. */
const ebs_label *ebs_matching_group(const ebs_matching *matching, uint32_t id);

/* Whether a key's column is one of those that groups are matched by. */
bool ebs_is_matched_column(const ebs_key_column *column);
