/* What a result says of its run and machine. */
#pragma once

#include "engine/plan/plan.h"

/* All but the time of the start. */
ebs_setup *ebs_describe_run(const ebs_plan *plan);
