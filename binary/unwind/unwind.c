#include "binary/unwind/unwind.h"

#include "binary/unwind/walk.h"

enum {
    /* The kernel cuts a chain at 127 frames, its own included; a shorter one ended by itself. */
    SHORTEST_CUT_CHAIN = 96,
    TRAIL_BITS = 4,
    TRAIL_LENGTH = 127,
    CACHE_LINE = 64,
    LINE_STEP = CACHE_LINE / 2, /* since the copy is not aligned as the stack was */
    LINES_AT_THE_TOP = 8,
    USUALLY_SAVED = 7, /* words, the return address included */
};

/* The addresses that the last walk of a stack read. */
typedef struct {
    size_t length;
    uint64_t places[TRAIL_LENGTH];
} trail;

struct ebs_unwinder {
    ebs_rule_cache *cache;
    trail trails[1 << TRAIL_BITS];
};

ebs_unwinder *ebs_unwinder_new(void)
{
    ebs_unwinder *unwinder = g_new0(ebs_unwinder, 1);
    unwinder->cache = ebs_rule_cache_new();
    return unwinder;
}

void ebs_unwinder_free(ebs_unwinder *unwinder)
{
    if (unwinder)
        ebs_rule_cache_free(unwinder->cache);
    g_free(unwinder);
}

static uint32_t preserved_mask(const ebs_abi *abi)
{
    uint32_t mask = UINT32_C(1) << abi->fp;
    for (size_t i = 0; i < abi->preserved_count; i++)
        mask |= UINT32_C(1) << abi->preserved[i];
    return mask;
}

/* The index in the kernel's chain of the last frame's return address, or 0. The kernel's walk is
 * repeated within the copy, to see whether it passed through that frame's record. */
static size_t place_in_chain(const ebs_walk *state, uint64_t sampled_fp)
{
    if (!ebs_register_known(&state->registers, state->abi->fp))
        return 0;
    uint64_t record = sampled_fp;
    size_t word = state->abi->word_size;
    for (size_t index = 1; index < state->input->chain_length; index++) {
        if (record == state->registers.values[state->abi->fp])
            return ebs_stack_holds(&state->stack, record, 2 * word) ? 0 : index;
        if (!ebs_stack_holds(&state->stack, record, word))
            break;
        record = ebs_load_word(state->stack.bytes + (record - state->stack.start), word);
    }
    return 0;
}

/* Stops at a function that keeps no frame pointer, past which the chain leaves out callers.
 * Returns whether it reached the chain's end. */
static bool follow_chain(ebs_walk *state, size_t index, bool trust_first)
{
    state->registers.known = 0;
    for (; index < state->input->chain_length; index++, trust_first = false) {
        uint64_t address = ebs_plain_address(state->abi, state->input->chain[index]);
        bool believed =
            state->input->exact_chain || ((trust_first || ebs_walk_keeps_frame_record(state)) &&
                                          ebs_walk_is_credible_return(state, address));
        if (!believed || !ebs_walk_add_frame(state, address, false))
            return false;
    }
    return true;
}

static bool at_entry_point(const ebs_walk *state)
{
    return state->rule.kind == EBS_RULE_ENTRY;
}

/* Go ends each of its stacks with a null frame pointer. */
static bool at_end_of_go_stack(const ebs_walk *state)
{
    return ebs_walk_in_go(state) && state->depth > 1 &&
           ebs_register_known(&state->registers, state->abi->fp) &&
           state->registers.values[state->abi->fp] == 0;
}

static bool walk_chain(ebs_walk *state, size_t index, bool trust_first)
{
    bool ended = follow_chain(state, index, trust_first);
    return at_entry_point(state) || (ended && ebs_walk_in_go(state) && state->depth > 1 &&
                                     state->input->chain_length < SHORTEST_CUT_CHAIN);
}

/* Each frame's place in the copy is known only from the frame before, so a walk would wait for
 * memory once a frame. But the outer frames mostly lie where they did in the stack's last sample.
 */
static trail *fetch_ahead(ebs_unwinder *unwinder, const ebs_stack_copy *stack)
{
    uint64_t stack_hash = (stack->start >> 20) * UINT64_C(0x9e3779b97f4a7c15);
    trail *earlier = &unwinder->trails[stack_hash >> (64 - TRAIL_BITS)];
    for (size_t at = 0; at < MIN(stack->size, (size_t)LINES_AT_THE_TOP * CACHE_LINE);
         at += CACHE_LINE)
        __builtin_prefetch(stack->bytes + at);
    for (size_t i = 0; i < earlier->length; i++)
        if (ebs_stack_holds(stack, earlier->places[i], 1))
            __builtin_prefetch(stack->bytes + (earlier->places[i] - stack->start));
    earlier->length = 0;
    return earlier;
}

static void mark_trail(trail *marks, uint64_t place)
{
    if (marks->length < TRAIL_LENGTH &&
        (!marks->length || place / LINE_STEP != marks->places[marks->length - 1] / LINE_STEP))
        marks->places[marks->length++] = place;
}

static bool walk_stack(ebs_walk *state, trail *marks)
{
    uint64_t sampled_fp = state->registers.values[state->abi->fp];
    ebs_walk_add_frame(state, state->registers.pc, true);
    while (!at_entry_point(state) && ebs_walk_add_caller(state)) {
        state->stack.ran_out = false;
        /* The step read the return address and the saved registers, which lie just below. */
        mark_trail(marks,
                   state->registers.values[state->abi->sp] - sizeof(uint64_t) * USUALLY_SAVED);
        mark_trail(marks, state->registers.values[state->abi->sp] - sizeof(uint64_t));
    }
    if (at_entry_point(state) || at_end_of_go_stack(state))
        return true;
    size_t index = place_in_chain(state, sampled_fp);
    return index && walk_chain(state, index, false);
}

ebs_unwind_outcome ebs_unwind(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                              ebs_unwound_frame *frames, size_t capacity)
{
    const ebs_abi *abi = input->abi ?: ebs_abi_find(NULL, false);
    ebs_walk state = {.cache = unwinder->cache,
                      .abi = abi,
                      .preserved = preserved_mask(abi),
                      .input = input,
                      .frames = frames,
                      .capacity = capacity};
    bool whole = false;
    if (capacity > 0 && input->registers && abi->register_count) {
        ebs_registers_from_sample(abi, &state.registers, input->registers,
                                  input->register_mask ?: abi->sample_mask);
        if (input->pc)
            state.registers.pc = input->pc;
        state.stack = (ebs_stack_copy){
            .start = state.registers.values[abi->sp],
            .bytes = input->stack,
            .size = input->stack_size,
            .word_size = abi->word_size,
        };
        whole = walk_stack(&state, fetch_ahead(unwinder, &state.stack));
    } else if (capacity > 0 && input->chain_length > 0) {
        ebs_walk_add_frame(&state, input->chain[0], true);
        /* With registers, a true stack was asked for, and nothing can check this chain. */
        whole = at_entry_point(&state) || (!input->registers && walk_chain(&state, 1, true));
    }
    return (ebs_unwind_outcome){
        .depth = state.depth,
        .whole = whole,
        .copy_ran_out = !whole && state.stack.ran_out,
        .stack_used = state.stack.used,
    };
}
