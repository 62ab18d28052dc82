/* The part of a plan that says what is followed, and by which means. */
#pragma once

#include "engine/plan/plan.h"

/* Those of --pid and --tid must be there, and this user's to watch. */
ebs_error *ebs_plan_check_attached(const ebs_activity *activity);

/* `privileged`: this user may open events on whole CPUs. */
ebs_error *ebs_plan_target(ebs_plan *plan, bool privileged);
