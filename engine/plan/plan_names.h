/* Names that stand for several events, or for one that must first be made: wildcards and probes. */
#pragma once

#include "engine/plan/plan.h"

/* ebs_event_resolve, for those names too. The plan keeps the probes. */
ebs_error *ebs_plan_resolve(ebs_plan *plan, ebs_event_request request, GPtrArray *events);
