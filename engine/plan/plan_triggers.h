/* Whether each trigger can fire with what the plan records. */
#pragma once

#include "engine/plan/plan.h"

/* Whether some trigger has to tell a wait for a lock from an idle thread, by its stack. */
bool ebs_triggers_need_stacks(const ebs_activity *activity);

ebs_error *ebs_plan_check_triggers(const ebs_plan *plan);
