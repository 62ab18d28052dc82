/* Finds the critical path: back from the end, along one thread until it was woken, and then along
 * the thread that woke it. */
#pragma once

#include "analysis/path/path.h"
#include "analysis/select/selection.h"

/* The view's threads are those that the path may end in; it passes through any that was profiled.
 */
ebs_path *ebs_trace_critical_path(const ebs_view *view);
