#include "binary/unwind/unwind.h"

#include "binary/unwind/rule_cache.h"

enum {
    /* The kernel cuts a chain at 127 frames, its own included; a shorter one ended by itself. */
    SHORTEST_CUT_CHAIN = 96,
    TRAIL_BITS = 4,
    TRAIL_LENGTH = 127,
    CACHE_LINE = 64,
    LINE_STEP = CACHE_LINE / 2, /* since the copy is not aligned as the stack was */
    LINES_AT_THE_TOP = 8,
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

typedef struct {
    ebs_rule_cache *cache;
    const ebs_unwind_input *input;
    ebs_unwound_frame *frames;
    size_t capacity;
    size_t depth;
    ebs_stack_copy stack;
    trail *trail;
    /* The rest describes the last of `frames`. */
    ebs_registers registers;
    bool interrupted; /* it stopped between two instructions, not at a call */
    ebs_rule rule;
} walk;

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

static const ebs_code *last_code(const walk *state)
{
    return state->frames[state->depth - 1].code;
}

static bool in_go(const walk *state)
{
    const ebs_code *code = last_code(state);
    return code && code->rules && code->rules->is_go;
}

static const ebs_code *find_code(const walk *state, uint64_t pc)
{
    const ebs_code *code = state->depth ? last_code(state) : NULL;
    if (code && pc >= code->start && pc < code->end)
        return code;
    return state->input->find_code(state->input->context, pc);
}

static bool add_frame(walk *state, uint64_t address, bool interrupted)
{
    uint64_t pc = address - !interrupted;
    const ebs_code *code = find_code(state, pc);
    if (state->depth == state->capacity || (!code && state->depth > 0))
        return false;
    state->interrupted = interrupted;
    state->rule = code && code->rules
                      ? ebs_cached_rule(state->cache, code->rules, pc - code->bias, interrupted)
                      : (ebs_rule){.kind = EBS_RULE_NONE};
    /* A signal trampoline is returned to, but made no call. */
    state->frames[state->depth++] =
        (ebs_unwound_frame){state->rule.kind == EBS_RULE_SIGNAL ? address : pc, code};
    return true;
}

/* Whether the last frame's frame pointer leads to its own return address, as far as rules tell. */
static bool keeps_frame_record(const walk *state)
{
    const ebs_rule *rule = &state->rule;
    if (rule->kind != EBS_RULE_OFFSETS)
        return rule->kind == EBS_RULE_NONE;
    int16_t saved_fp = rule->saved[EBS_PRESERVED_FP];
    if (!saved_fp || saved_fp + 1 != rule->saved[EBS_PRESERVED_RA])
        return false;
    /* arm64 code keeps the record's address in x29 even where its rules go by sp. */
    return EBS_CALL_PUSHES == 0 ||
           (rule->cfa_register == EBS_FP && rule->cfa_offset == -8 * saved_fp);
}

/* A frame pointer may be any number, or belong to a function further out. */
static bool is_credible_return(const walk *state, uint64_t address)
{
    const ebs_code *code = find_code(state, address - 1);
    if (!code || !code->rules)
        return code != NULL;
    ebs_return_kind kind = ebs_cached_return_check(state->cache, code->rules, address - code->bias);
    return kind == EBS_RETURN_POSSIBLE ||
           (kind == EBS_RETURN_FROM_RULES && state->rule.kind != EBS_RULE_NONE);
}

static bool find_cfa(const walk *state, uint64_t *cfa)
{
    const ebs_registers *registers = &state->registers;
    const ebs_rule *rule = &state->rule;
    if (ebs_register_known(registers, rule->cfa_register))
        *cfa = registers->values[rule->cfa_register] + rule->cfa_offset;
    else if (ebs_register_known(registers, EBS_FP) && keeps_frame_record(state))
        *cfa = registers->values[EBS_FP] - 8 * rule->saved[EBS_PRESERVED_FP];
    else
        return false;
    return true;
}

static uint32_t preserved_mask(void)
{
    uint32_t mask = 0;
    for (size_t i = 0; i < EBS_PRESERVED_RA; i++)
        mask |= UINT32_C(1) << ebs_preserved[i];
    return mask;
}

/* Each of the steps leaves the registers as they were if it fails. */

static bool step_by_offsets(walk *state)
{
    ebs_registers *registers = &state->registers;
    const int16_t *saved = state->rule.saved;
    uint64_t cfa;
    if (!find_cfa(state, &cfa) || cfa < registers->values[EBS_SP] + !state->interrupted)
        return false;
    uint64_t return_address = registers->values[EBS_RA];
    if (saved[EBS_PRESERVED_RA]
            ? !ebs_stack_read(&state->stack, cfa + 8 * saved[EBS_PRESERVED_RA], &return_address)
            : EBS_CALL_PUSHES > 0 || !state->interrupted)
        return false;

    for (size_t i = 0; i < EBS_PRESERVED_RA; i++) {
        uint64_t place = cfa + 8 * saved[i];
        /* Compilers do not tell when an epilogue has popped a register. */
        if (!saved[i] || place < state->stack.start)
            continue;
        uint64_t value;
        if (ebs_stack_read(&state->stack, place, &value))
            ebs_register_set(registers, ebs_preserved[i], value);
        else
            registers->known &= ~(UINT32_C(1) << ebs_preserved[i]);
    }
    registers->known &= preserved_mask();
    ebs_register_set(registers, EBS_SP, cfa);
    registers->pc = return_address;
    return true;
}

static bool step_by_frame_pointer(walk *state)
{
    ebs_registers *registers = &state->registers;
    uint64_t record = registers->values[EBS_FP];
    uint64_t outer_record;
    uint64_t return_address;
    if (!last_code(state) || !ebs_register_known(registers, EBS_FP) || record % 8 != 0 ||
        record + 8 < registers->values[EBS_SP] ||
        !ebs_stack_read(&state->stack, record + 8, &return_address) ||
        !ebs_stack_read(&state->stack, record, &outer_record) ||
        !is_credible_return(state, ebs_plain_address(return_address)))
        return false;
    /* On arm64 the record may lie anywhere in the frame, so this is only a lower bound. */
    registers->values[EBS_SP] = record + 16;
    registers->known = EBS_CALL_PUSHES ? UINT32_C(1) << EBS_SP : 0;
    ebs_register_set(registers, EBS_FP, outer_record);
    registers->pc = return_address;
    return true;
}

/* On arm64 a function with no rules may have no frame either, as in the vDSO. A link register that
 * points into another mapping cannot be left over from a call that this function made. */
static bool step_by_link_register(walk *state)
{
    ebs_registers *registers = &state->registers;
    if (EBS_CALL_PUSHES > 0 || !state->interrupted || !last_code(state))
        return false;
    uint64_t link = ebs_plain_address(registers->values[EBS_RA]);
    uint64_t saved_link;
    if (find_code(state, link - 1) == last_code(state) || !is_credible_return(state, link) ||
        !ebs_stack_read(&state->stack, registers->values[EBS_FP] + 8, &saved_link) ||
        ebs_plain_address(saved_link) == link)
        return false;
    registers->known &= UINT32_C(1) << EBS_FP;
    registers->pc = link;
    return true;
}

static bool step_by_general_rule(walk *state, bool *interrupted)
{
    const ebs_unwound_frame *frame = &state->frames[state->depth - 1];
    ebs_registers caller = state->registers;
    if (!ebs_frame_rules_step(frame->code->rules, frame->pc - frame->code->bias, &caller,
                              &state->stack, interrupted) ||
        (!*interrupted &&
         caller.values[EBS_SP] < state->registers.values[EBS_SP] + !state->interrupted))
        return false;
    state->registers = caller;
    return true;
}

static bool step_through_signal(walk *state)
{
    ebs_registers interrupted = state->registers;
    if (!ebs_register_known(&interrupted, EBS_SP) ||
        !ebs_registers_from_signal(&interrupted, &state->stack))
        return false;
    state->registers = interrupted;
    return true;
}

/* Go's rules do not mention the frame pointer. They serve for the leaf, until it has set one. */
static bool go_frame_is_set_up(const walk *state)
{
    uint64_t cfa;
    return in_go(state) && !state->rule.saved[EBS_PRESERVED_FP] && find_cfa(state, &cfa) &&
           state->registers.values[EBS_FP] == cfa - 16;
}

static bool add_caller(walk *state)
{
    bool interrupted = false;
    bool stepped;
    if (state->rule.kind == EBS_RULE_OFFSETS && state->interrupted && go_frame_is_set_up(state))
        state->rule.kind = EBS_RULE_NONE;
    switch (state->rule.kind) {
    case EBS_RULE_OFFSETS:
        stepped = step_by_offsets(state);
        break;
    case EBS_RULE_GENERAL:
        stepped = step_by_general_rule(state, &interrupted);
        break;
    case EBS_RULE_SIGNAL:
        stepped = interrupted = step_through_signal(state);
        break;
    default:
        stepped = step_by_link_register(state) || step_by_frame_pointer(state);
    }
    if (!stepped)
        return false;
    if (add_frame(state, ebs_plain_address(state->registers.pc), interrupted))
        return true;
    state->registers.known = 0;
    return false;
}

/* The index in the kernel's chain of the last frame's return address, or 0. The kernel's walk is
 * repeated within the copy, to see whether it passed through that frame's record. */
static size_t place_in_chain(const walk *state, uint64_t sampled_fp)
{
    if (!ebs_register_known(&state->registers, EBS_FP))
        return 0;
    uint64_t record = sampled_fp;
    for (size_t index = 1; index < state->input->chain_length; index++) {
        if (record == state->registers.values[EBS_FP])
            return ebs_stack_holds(&state->stack, record, 16) ? 0 : index;
        if (!ebs_stack_holds(&state->stack, record, 8))
            break;
        record = ebs_load64(state->stack.bytes + (record - state->stack.start));
    }
    return 0;
}

/* Stops at a function that keeps no frame pointer, past which the chain leaves out callers.
 * Returns whether it reached the chain's end. */
static bool follow_chain(walk *state, size_t index, bool trust_first)
{
    for (; index < state->input->chain_length; index++, trust_first = false) {
        uint64_t address = ebs_plain_address(state->input->chain[index]);
        if (!(trust_first || keeps_frame_record(state)) || !is_credible_return(state, address) ||
            !add_frame(state, address, false))
            return false;
    }
    return true;
}

static bool at_entry_point(const walk *state)
{
    return state->rule.kind == EBS_RULE_ENTRY;
}

/* Go ends each of its stacks with a null frame pointer. */
static bool at_end_of_go_stack(const walk *state)
{
    return in_go(state) && state->depth > 1 && ebs_register_known(&state->registers, EBS_FP) &&
           state->registers.values[EBS_FP] == 0;
}

static bool walk_chain(walk *state, size_t index, bool trust_first)
{
    bool ended = follow_chain(state, index, trust_first);
    return at_entry_point(state) || (ended && in_go(state) && state->depth > 1 &&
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

static bool walk_stack(walk *state)
{
    uint64_t sampled_fp = state->registers.values[EBS_FP];
    add_frame(state, state->registers.pc, true);
    while (!at_entry_point(state) && add_caller(state)) {
        state->stack.ran_out = false;
        /* The step read the return address and the saved registers, which lie just below. */
        mark_trail(state->trail,
                   state->registers.values[EBS_SP] - sizeof(uint64_t) * EBS_PRESERVED);
        mark_trail(state->trail, state->registers.values[EBS_SP] - sizeof(uint64_t));
    }
    if (at_entry_point(state) || at_end_of_go_stack(state))
        return true;
    size_t index = place_in_chain(state, sampled_fp);
    return index && walk_chain(state, index, false);
}

ebs_unwind_outcome ebs_unwind(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                              ebs_unwound_frame *frames, size_t capacity)
{
    walk state = {.cache = unwinder->cache, .input = input, .frames = frames, .capacity = capacity};
    bool whole = false;
    if (capacity > 0 && input->registers) {
        ebs_registers_from_sample(&state.registers, input->registers);
        state.stack = (ebs_stack_copy){
            .start = state.registers.values[EBS_SP],
            .bytes = input->stack,
            .size = input->stack_size,
        };
        state.trail = fetch_ahead(unwinder, &state.stack);
        whole = walk_stack(&state);
    } else if (capacity > 0 && input->chain_length > 0) {
        add_frame(&state, input->chain[0], true);
        whole = at_entry_point(&state) || walk_chain(&state, 1, true);
    }
    return (ebs_unwind_outcome){
        .depth = state.depth,
        .whole = whole,
        .copy_ran_out = !whole && state.stack.ran_out,
        .stack_used = state.stack.used,
    };
}
