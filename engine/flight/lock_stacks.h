/* Tells which stacks of a run are those of a thread that is taking a lock. */
#pragma once

#include "result/writer.h"

typedef struct ebs_lock_stacks ebs_lock_stacks;

ebs_lock_stacks *ebs_lock_stacks_new(void);
void ebs_lock_stacks_free(ebs_lock_stacks *stacks);

/* Give it every batch, with its frames named. */
void ebs_lock_stacks_add(ebs_lock_stacks *stacks, const ebs_batch *batch);

/* For a stack of the last batch, or EBS_NONE. */
bool ebs_lock_stacks_has(const ebs_lock_stacks *stacks, uint32_t stack);
