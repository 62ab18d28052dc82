/* Finds where a critical path may have missed a turn: at a wait with no waker, where records were
 * lost, and where a thread spun instead of blocking. */
#pragma once

#include "analysis/weights.h"

typedef struct ebs_path_doubts ebs_path_doubts;

ebs_path_doubts *ebs_path_doubts_new(const ebs_result *result);
void ebs_path_doubts_free(ebs_path_doubts *doubts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_path_doubts, ebs_path_doubts_free)

/* Takes each of the path's weights, while its segment is at hand. */
void ebs_path_doubts_add(ebs_path_doubts *doubts, const ebs_weight *weight);

void ebs_path_doubts_say(const ebs_path_doubts *doubts, ebs_notices *notices);
