/* Reads one result on several cores, each taking a stretch of its segments. */
#pragma once

#include "analysis/select/each_view.h"

/* How many slices are worth making: at most `most`, one for each segment in the view's range, and
 * this result's share of the cores. */
size_t ebs_view_count_slices(const ebs_view *view, size_t most);

/* Calls `work` once for each of `count` views that divide this one's range, all at the same time.
 */
void ebs_view_for_slices(const ebs_view *view, size_t count, ebs_view_worker work, void *context);
