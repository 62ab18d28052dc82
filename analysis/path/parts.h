/* The critical path as a measure: what its thread was doing at each moment. */
#pragma once

#include "analysis/weights.h"

/* The weights add up to the time for which sampling was on in the range. Where the path is
 * uncertain, that is added to the result's warnings. */
void ebs_scan_critical_path(const ebs_view *view, ebs_weight_visitor visit, void *context);
