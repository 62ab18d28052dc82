/* Reads a selection's results side by side, on all cores. */
#pragma once

#include "analysis/select/selection.h"

typedef void (*ebs_view_worker)(void *context, size_t index, const ebs_view *view);

/* Calls `work` once for each result, from several threads and in any order. Stops at the first
 * result that cannot be opened. */
ebs_error *ebs_selection_for_each(ebs_selection *selection, ebs_view_worker work, void *context);

/* The same, taking the results up in the order of these indexes. Work that is `heavy` on memory
 * gets fewer threads on a large machine. */
ebs_error *ebs_selection_for_each_in(ebs_selection *selection, const uint32_t *order, bool heavy,
                                     ebs_view_worker work, void *context);
