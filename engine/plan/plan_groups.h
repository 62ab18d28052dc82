/* Which events are on the counters together: those that the kernel demands, and those of a metric,
 * so that all see the same code. */
#pragma once

#include "engine/plan/plan.h"

/* Numbers the events' groups, once the metrics are planned. It may lower a precision that was left
 * to ebs. */
void ebs_plan_groups(ebs_plan *plan);
