/* Tells beforehand whether a call tree will fit in memory. */
#pragma once

#include "analysis/profile/query.h"

/* NULL unless the tree would take more than 1 GiB, at `node_bytes` for each node; else an error
 * that gives a range of time that fits. Reads at most two segments of each large result, and
 * nothing of the others. `events` is as for ebs_gather. */
ebs_error *ebs_check_tree_size(ebs_selection *selection, const ebs_query *query,
                               const GPtrArray *events, size_t node_bytes);
