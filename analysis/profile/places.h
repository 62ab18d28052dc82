/* Turns the stacks of one result into labels, and adds them to a ledger in the query's shape. */
#pragma once

#include "analysis/profile/part.h"
#include "analysis/profile/query.h"

typedef struct ebs_places ebs_places;

ebs_places *ebs_places_new(const ebs_result *result, const ebs_query *query, ebs_part *part);
void ebs_places_free(ebs_places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_places, ebs_places_free)

/* `sums` has what was seen at the stack, in each series' `self`. `stack` and `state` are as
 * ebs_frames_unfold takes them. */
void ebs_places_add(ebs_places *places, uint32_t group, uint32_t stack, ebs_span_kind state,
                    const ebs_sums *sums);
