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
    USUALLY_SAVED = 7,     /* words, the return address included */
    LAST_FRAME_WORDS = 32, /* see step_to_entry_point */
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
    const ebs_abi *abi;
    uint32_t preserved; /* a bit for each register that a callee keeps */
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
    return code && code->rules && code->rules->go;
}

static const ebs_code *find_code(const walk *state, uint64_t pc)
{
    const ebs_code *code = state->depth ? last_code(state) : NULL;
    if (code && pc >= code->start && pc < code->end)
        return code;
    return state->input->find_code(state->input->context, pc);
}

/* NULL too for a file of another ABI than the sample's. */
static ebs_frame_rules *rules_of(const walk *state, const ebs_code *code)
{
    return code && code->rules && code->rules->abi == state->abi ? code->rules : NULL;
}

static uint64_t known_register(const walk *state, unsigned number)
{
    return ebs_register_known(&state->registers, number) ? state->registers.values[number] : 0;
}

static bool add_frame(walk *state, uint64_t address, bool interrupted)
{
    uint64_t pc = address - !interrupted;
    const ebs_code *code = find_code(state, pc);
    if (state->depth == state->capacity || (!code && state->depth > 0))
        return false;
    state->interrupted = interrupted;
    state->rule = rules_of(state, code)
                      ? ebs_cached_rule(state->cache, code->rules, pc - code->bias, interrupted)
                      : (ebs_rule){.kind = EBS_RULE_NONE};
    /* A signal trampoline is returned to, but made no call. */
    state->frames[state->depth++] = (ebs_unwound_frame){
        state->rule.kind == EBS_RULE_SIGNAL ? address : pc, code,
        known_register(state, state->abi->sp), known_register(state, state->abi->fp), interrupted};
    return true;
}

static bool has_offsets(const ebs_rule *rule)
{
    return rule->kind == EBS_RULE_OFFSETS || rule->kind == EBS_RULE_INFERRED;
}

/* Whether the last frame's frame pointer leads to its own return address, as far as rules tell. */
static bool keeps_frame_record(const walk *state)
{
    const ebs_rule *rule = &state->rule;
    const ebs_abi *abi = state->abi;
    if (!has_offsets(rule))
        return rule->kind == EBS_RULE_NONE;
    if (!rule->saved_fp || rule->saved_fp + 1 != rule->saved_ra)
        return false;
    /* arm64 code keeps the record's address in x29 even where its rules go by sp, and an epilogue
     * often goes by sp too. */
    return !abi->call_pushes || rule->kind == EBS_RULE_INFERRED ||
           (rule->cfa_register == abi->fp && rule->cfa_offset == -abi->word_size * rule->saved_fp);
}

/* A frame pointer may be any number, or belong to a function further out. */
static bool is_credible_return(const walk *state, uint64_t address)
{
    const ebs_code *code = find_code(state, address - 1);
    if (!rules_of(state, code))
        return code != NULL;
    ebs_return_kind kind = ebs_cached_return_check(state->cache, code->rules, address - code->bias);
    return kind == EBS_RETURN_POSSIBLE ||
           (kind == EBS_RETURN_FROM_RULES && state->rule.kind != EBS_RULE_NONE);
}

static bool find_cfa(const walk *state, uint64_t *cfa)
{
    const ebs_registers *registers = &state->registers;
    const ebs_rule *rule = &state->rule;
    const ebs_abi *abi = state->abi;
    if (ebs_register_known(registers, rule->cfa_register))
        *cfa = registers->values[rule->cfa_register] + rule->cfa_offset;
    else if (ebs_register_known(registers, abi->fp) && keeps_frame_record(state))
        *cfa = registers->values[abi->fp] - abi->word_size * rule->saved_fp;
    else
        return false;
    return true;
}

static uint32_t preserved_mask(const ebs_abi *abi)
{
    uint32_t mask = UINT32_C(1) << abi->fp;
    for (size_t i = 0; i < abi->preserved_count; i++)
        mask |= UINT32_C(1) << abi->preserved[i];
    return mask;
}

static inline void restore(walk *state, unsigned number, uint64_t place)
{
    uint64_t value;
    /* Compilers do not tell when an epilogue has popped a register. */
    if (place < state->stack.start)
        return;
    if (ebs_stack_read(&state->stack, place, &value))
        ebs_register_set(&state->registers, number, value);
    else
        state->registers.known &= ~(UINT32_C(1) << number);
}

/* Each of the steps leaves the registers as they were if it fails. */

static bool step_by_offsets(walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_rule *rule = &state->rule;
    const ebs_abi *abi = state->abi;
    const int64_t word = abi->word_size;
    uint64_t cfa;
    if (!find_cfa(state, &cfa) || cfa < registers->values[abi->sp] + !state->interrupted)
        return false;
    uint64_t return_address = registers->values[abi->ra];
    uint64_t return_slot = cfa + word * rule->saved_ra;
    if (rule->saved_ra ? !ebs_stack_read(&state->stack, return_slot, &return_address)
                       : abi->call_pushes || !state->interrupted)
        return false;
    if (rule->kind == EBS_RULE_INFERRED &&
        !is_credible_return(state, ebs_plain_address(abi, return_address)))
        return false;

    if (rule->saved_fp)
        restore(state, abi->fp, cfa + word * rule->saved_fp);
    for (size_t i = 0; i < abi->preserved_count; i++)
        if (rule->saved[i])
            restore(state, abi->preserved[i], return_slot + word * rule->saved[i]);
    registers->known &= state->preserved;
    ebs_register_set(registers, abi->sp, cfa);
    registers->pc = return_address;
    return true;
}

static bool step_by_frame_pointer(walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_abi *abi = state->abi;
    const uint64_t word = abi->word_size;
    uint64_t record = registers->values[abi->fp];
    uint64_t outer_record;
    uint64_t return_address;
    if (!last_code(state) || !ebs_register_known(registers, abi->fp) || record % word != 0 ||
        record + word < registers->values[abi->sp] ||
        !ebs_stack_read(&state->stack, record + word, &return_address) ||
        !ebs_stack_read(&state->stack, record, &outer_record) ||
        !is_credible_return(state, ebs_plain_address(abi, return_address)))
        return false;
    /* On arm64 the record may lie anywhere in the frame, so this is only a lower bound. */
    registers->values[abi->sp] = record + 2 * word;
    registers->known = abi->call_pushes ? UINT32_C(1) << abi->sp : 0;
    ebs_register_set(registers, abi->fp, outer_record);
    registers->pc = return_address;
    return true;
}

/* On arm64 a function with no rules may have no frame either, as in the vDSO. A link register that
 * points into another mapping cannot be left over from a call that this function made. */
static bool step_by_link_register(walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_abi *abi = state->abi;
    if (abi->call_pushes || !state->interrupted || !last_code(state))
        return false;
    uint64_t link = ebs_plain_address(abi, registers->values[abi->ra]);
    uint64_t saved_link;
    if (find_code(state, link - 1) == last_code(state) || !is_credible_return(state, link) ||
        !ebs_stack_read(&state->stack, registers->values[abi->fp] + 8, &saved_link) ||
        ebs_plain_address(abi, saved_link) == link)
        return false;
    registers->known &= UINT32_C(1) << abi->fp;
    registers->pc = link;
    return true;
}

/* What calls main or a thread's function in musl never returns, so its code does not show its
 * frame. It was called by the entry point if that is the nearest return address on the stack. */
static bool step_to_entry_point(walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_abi *abi = state->abi;
    if (state->interrupted || !rules_of(state, last_code(state)) || in_go(state))
        return false;
    for (uint64_t i = 0, place = registers->values[abi->sp];
         i < LAST_FRAME_WORDS && ebs_stack_holds(&state->stack, place, abi->word_size);
         i++, place += abi->word_size) {
        uint64_t address = 0;
        ebs_stack_read(&state->stack, place, &address);
        const ebs_code *code = find_code(state, address - 1);
        if (code && !rules_of(state, code))
            return false;
        if (!code || ebs_cached_return_check(state->cache, code->rules, address - code->bias) ==
                         EBS_RETURN_IMPOSSIBLE)
            continue;
        if (ebs_cached_rule(state->cache, code->rules, address - 1 - code->bias, false).kind !=
            EBS_RULE_ENTRY)
            return false;
        registers->pc = address;
        return true;
    }
    return false;
}

static bool step_by_runtime(walk *state)
{
    const ebs_unwound_frame *frame = &state->frames[state->depth - 1];
    ebs_unwind_step step = {state->registers.pc, frame->sp, frame->fp, frame->interrupted};
    if (!state->input->step || !frame->code || frame->code->rules || !frame->sp ||
        !state->input->step(state->input->step_context, &step))
        return false;
    /* Reading the return address again notes how much of the copy was needed. */
    uint64_t unused;
    ebs_stack_read(&state->stack, step.sp - state->abi->word_size, &unused);
    state->registers = (ebs_registers){.pc = step.pc};
    ebs_register_set(&state->registers, state->abi->sp, step.sp);
    ebs_register_set(&state->registers, state->abi->fp, step.fp);
    return true;
}

static bool step_by_general_rule(walk *state, bool *interrupted)
{
    const ebs_unwound_frame *frame = &state->frames[state->depth - 1];
    ebs_registers caller = state->registers;
    if (!ebs_frame_rules_step(frame->code->rules, frame->pc - frame->code->bias, &caller,
                              &state->stack, interrupted) ||
        (!*interrupted && caller.values[state->abi->sp] <
                              state->registers.values[state->abi->sp] + !state->interrupted))
        return false;
    state->registers = caller;
    return true;
}

static bool step_through_signal(walk *state)
{
    ebs_registers interrupted = state->registers;
    if (!ebs_register_known(&interrupted, state->abi->sp) ||
        !ebs_registers_from_signal(state->abi, state->rule.cfa_offset, &interrupted, &state->stack))
        return false;
    state->registers = interrupted;
    return true;
}

/* Go's rules do not mention the frame pointer. They serve for the leaf, until it has set one. */
static bool go_frame_is_set_up(const walk *state)
{
    uint64_t cfa;
    return in_go(state) && !state->rule.saved_fp && find_cfa(state, &cfa) &&
           state->registers.values[state->abi->fp] == cfa - 16;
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
    case EBS_RULE_INFERRED:
        stepped =
            step_by_offsets(state) || (keeps_frame_record(state) && step_by_frame_pointer(state));
        break;
    case EBS_RULE_GENERAL:
        stepped = step_by_general_rule(state, &interrupted);
        break;
    case EBS_RULE_SIGNAL:
        stepped = interrupted = step_through_signal(state);
        break;
    default:
        stepped = step_by_runtime(state) || step_by_link_register(state) ||
                  step_by_frame_pointer(state) || step_to_entry_point(state);
    }
    if (!stepped)
        return false;
    if (add_frame(state, ebs_plain_address(state->abi, state->registers.pc), interrupted))
        return true;
    state->registers.known = 0;
    return false;
}

/* The index in the kernel's chain of the last frame's return address, or 0. The kernel's walk is
 * repeated within the copy, to see whether it passed through that frame's record. */
static size_t place_in_chain(const walk *state, uint64_t sampled_fp)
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
static bool follow_chain(walk *state, size_t index, bool trust_first)
{
    state->registers.known = 0;
    for (; index < state->input->chain_length; index++, trust_first = false) {
        uint64_t address = ebs_plain_address(state->abi, state->input->chain[index]);
        bool believed = state->input->exact_chain || ((trust_first || keeps_frame_record(state)) &&
                                                      is_credible_return(state, address));
        if (!believed || !add_frame(state, address, false))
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
    return in_go(state) && state->depth > 1 &&
           ebs_register_known(&state->registers, state->abi->fp) &&
           state->registers.values[state->abi->fp] == 0;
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
    uint64_t sampled_fp = state->registers.values[state->abi->fp];
    add_frame(state, state->registers.pc, true);
    while (!at_entry_point(state) && add_caller(state)) {
        state->stack.ran_out = false;
        /* The step read the return address and the saved registers, which lie just below. */
        mark_trail(state->trail,
                   state->registers.values[state->abi->sp] - sizeof(uint64_t) * USUALLY_SAVED);
        mark_trail(state->trail, state->registers.values[state->abi->sp] - sizeof(uint64_t));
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
    walk state = {.cache = unwinder->cache,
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
        state.trail = fetch_ahead(unwinder, &state.stack);
        whole = walk_stack(&state);
    } else if (capacity > 0 && input->chain_length > 0) {
        add_frame(&state, input->chain[0], true);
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
