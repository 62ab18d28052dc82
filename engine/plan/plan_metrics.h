/* The activity's metrics, written out over the events that this machine has. */
#pragma once

#include "engine/plan/plan.h"

/* Fills in `metrics`, once the events are planned. */
ebs_error *ebs_plan_metrics(ebs_plan *plan);
