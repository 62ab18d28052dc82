/* Sums one result into a ledger: first by group and stack, then by walking each stack once. */
#pragma once

#include "analysis/profile/part.h"
#include "analysis/profile/query.h"

/* `events` names the ledger's series, or is the one derived measure. */
ebs_part ebs_gather(const ebs_view *view, const ebs_query *query, const GPtrArray *events);
