/* Sums one result into a ledger: first by group and stack, then by walking each stack once. */
#pragma once

#include "analysis/labels.h"
#include "analysis/ledger.h"
#include "analysis/query.h"
#include "analysis/selection.h"

/* `events` names the ledger's series, or is the one event from context switches. The ledger is
 * top-down for either kind of tree. */
void ebs_gather(const ebs_view *view, const ebs_query *query, const GPtrArray *events,
                ebs_labels *labels, ebs_ledger *ledger);
