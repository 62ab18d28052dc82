/* One walk up a stack, a frame at a time. */
#pragma once

#include "binary/unwind/rule_cache.h"

typedef struct {
    ebs_rule_cache *cache;
    const ebs_abi *abi;
    uint32_t preserved; /* a bit for each register that a callee keeps */
    const ebs_unwind_input *input;
    ebs_unwound_frame *frames;
    size_t capacity;
    size_t depth;
    ebs_stack_copy stack;
    /* The rest describes the last of `frames`. */
    ebs_registers registers;
    bool interrupted; /* it stopped between two instructions, not at a call */
    ebs_rule rule;
} ebs_walk;

/* `address` is a return address, unless the frame was `interrupted`. False if there is no room, or
 * if a caller's address is in no code. */
bool ebs_walk_add_frame(ebs_walk *state, uint64_t address, bool interrupted);

/* Finds the last frame's caller from the registers and the copied stack, and adds it. */
bool ebs_walk_add_caller(ebs_walk *state);

/* Whether the last frame's frame pointer leads to its own return address, as far as rules tell. */
bool ebs_walk_keeps_frame_record(const ebs_walk *state);

/* Whether the last frame could return to `address`. */
bool ebs_walk_is_credible_return(const ebs_walk *state, uint64_t address);

bool ebs_walk_in_go(const ebs_walk *state);
