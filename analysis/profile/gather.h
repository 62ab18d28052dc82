/* Sums one result into a ledger: first by group and stack, then by walking each stack once. */
#pragma once

#include "analysis/profile/parts.h"

/* `events` names the ledger's series, or is the one event from context switches. */
ebs_part ebs_gather(const ebs_view *view, const ebs_query *query, const GPtrArray *events);
