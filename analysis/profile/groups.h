/* Finds the group that the keys put each weight of one result in. */
#pragma once

#include "analysis/profile/labels.h"
#include "analysis/profile/ledger.h"
#include "analysis/profile/query.h"

typedef struct ebs_groups ebs_groups;

/* Each group becomes a root of `ledger`, with its label in `labels`. */
ebs_groups *ebs_groups_new(const ebs_view *view, const ebs_query *query, ebs_labels *labels,
                           ebs_ledger *ledger);
void ebs_groups_free(ebs_groups *groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_groups, ebs_groups_free)

/* The group's node. */
uint32_t ebs_groups_find(ebs_groups *groups, const ebs_weight *weight);

/* For the end of a segment, after which the keys' values may mean something else. */
void ebs_groups_forget_values(ebs_groups *groups);
