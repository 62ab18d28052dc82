/* The plan's events: which, where, and with what values. */
#pragma once

#include "engine/plan/plan.h"

/* Fills in `events` and `rate`. Each event is tried for `use`. */
ebs_error *ebs_plan_events(ebs_plan *plan, const ebs_event_use *use);

/* Tries each sampled event at its first value, once its precision is final. */
ebs_error *ebs_plan_check_periods(const ebs_plan *plan);
