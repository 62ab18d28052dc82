#include "binary/unwind/skid.h"

#include "binary/unwind/frame_rules.h"

enum {
    LONGEST_SKID = 128 /* bytes of the caller's code that are searched for the call */
};

/* False for code with no unwind entry. */
static bool find_function(const ebs_unwound_frame *frame, ebs_extent *function)
{
    const ebs_code *code = frame->code;
    if (!code || !code->rules || !code->rules->abi ||
        !ebs_frame_table_extent(code->rules->table, frame->pc - code->bias, function))
        return false;
    function->start += code->bias;
    function->end += code->bias;
    return true;
}

static bool holds(ebs_extent function, uint64_t pc)
{
    return function.start <= pc && pc < function.end;
}

/* The address within a call of `callee` that `frame` has just returned from, or 0. */
static uint64_t find_recent_call(const ebs_unwound_frame *frame, uint64_t callee)
{
    ebs_extent caller;
    if (!find_function(frame, &caller))
        return 0;
    const ebs_code *code = frame->code;
    for (uint64_t end = frame->pc; end > caller.start && frame->pc - end < LONGEST_SKID; end--) {
        uint64_t target;
        if (code->rules->abi->follows_call(code->rules->elf, end - code->bias, &target) && target &&
            target + code->bias == callee)
            return end - 1;
    }
    return 0;
}

/* Registers from the wrong moment soon lead to a return address that is none. */
static bool is_credible(const ebs_unwind_input *input, const ebs_unwind_outcome *outcome)
{
    return !input->registers || outcome->whole || (outcome->copy_ran_out && outcome->depth > 2);
}

ebs_unwind_outcome ebs_unwind_after_skid(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                                         uint64_t event_pc, ebs_unwound_frame *frames,
                                         size_t capacity)
{
    ebs_unwound_frame event = {.pc = event_pc, .code = input->find_code(input->context, event_pc)};
    ebs_unwind_input interrupted = *input;
    interrupted.pc = input->chain[0];
    ebs_unwind_outcome outcome = ebs_unwind(unwinder, &interrupted, frames, capacity - 1);

    /* Without unwind entries, as in JIT code, nothing tells where a function ends. */
    ebs_extent function;
    bool known = find_function(&event, &function);
    if (!known)
        function = (ebs_extent){event_pc, event_pc + LONGEST_SKID};
    bool usable = known && is_credible(input, &outcome);
    uint64_t call;
    if (holds(function, interrupted.pc)) {
        /* If the registers are the event's, its own rule is the one that fits them. */
        if (!is_credible(input, &outcome))
            outcome = ebs_unwind(unwinder, input, frames, capacity);
    } else if (usable && outcome.depth > 1 &&
               holds(function, frames[1].pc)) { /* it has made a call since */
        memmove(frames, frames + 1, --outcome.depth * sizeof *frames);
    } else if (usable && outcome.depth &&
               (call = find_recent_call(frames, function.start))) { /* returned */
        memmove(frames + 1, frames, outcome.depth++ * sizeof *frames);
        frames[1].pc = call;
    } else {
        outcome = (ebs_unwind_outcome){.depth = 1};
    }
    frames[0] = event;
    return outcome;
}
