#include "binary/unwind/walk.h"

enum {
    LAST_FRAME_WORDS = 32 /* see step_to_entry_point */
};

static const ebs_code *last_code(const ebs_walk *state)
{
    return state->frames[state->depth - 1].code;
}

bool ebs_walk_in_go(const ebs_walk *state)
{
    const ebs_code *code = last_code(state);
    return code && code->rules && code->rules->go;
}

static const ebs_code *find_code(const ebs_walk *state, uint64_t pc)
{
    const ebs_code *code = state->depth ? last_code(state) : NULL;
    if (code && pc >= code->start && pc < code->end)
        return code;
    return state->input->find_code(state->input->context, pc);
}

/* NULL too for a file of another ABI than the sample's. */
static ebs_frame_rules *rules_of(const ebs_walk *state, const ebs_code *code)
{
    return code && code->rules && code->rules->abi == state->abi ? code->rules : NULL;
}

static uint64_t known_register(const ebs_walk *state, unsigned number)
{
    return ebs_register_known(&state->registers, number) ? state->registers.values[number] : 0;
}

bool ebs_walk_add_frame(ebs_walk *state, uint64_t address, bool interrupted)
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

bool ebs_walk_keeps_frame_record(const ebs_walk *state)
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
static bool may_return_to(const ebs_walk *state, uint64_t address, bool after_direct_call)
{
    const ebs_code *code = find_code(state, address - 1);
    if (!rules_of(state, code))
        return code != NULL;
    ebs_return_kind kind = ebs_cached_return_check(state->cache, code->rules, address - code->bias);
    return kind == EBS_RETURN_POSSIBLE || (kind == EBS_RETURN_FROM_RULES && after_direct_call);
}

bool ebs_walk_is_credible_return(const ebs_walk *state, uint64_t address)
{
    return may_return_to(state, address, state->rule.kind != EBS_RULE_NONE);
}

static bool find_cfa(const ebs_walk *state, uint64_t *cfa)
{
    const ebs_registers *registers = &state->registers;
    const ebs_rule *rule = &state->rule;
    const ebs_abi *abi = state->abi;
    if (ebs_register_known(registers, rule->cfa_register))
        *cfa = registers->values[rule->cfa_register] + rule->cfa_offset;
    else if (ebs_register_known(registers, abi->fp) && ebs_walk_keeps_frame_record(state))
        *cfa = registers->values[abi->fp] - abi->word_size * rule->saved_fp;
    else
        return false;
    return true;
}

static inline void restore(ebs_walk *state, unsigned number, uint64_t place)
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

static bool step_by_offsets(ebs_walk *state)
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
        !ebs_walk_is_credible_return(state, ebs_plain_address(abi, return_address)))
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

static bool step_by_frame_pointer(ebs_walk *state)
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
        !ebs_walk_is_credible_return(state, ebs_plain_address(abi, return_address)))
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
static bool step_by_link_register(ebs_walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_abi *abi = state->abi;
    if (abi->call_pushes || !state->interrupted || !last_code(state))
        return false;
    uint64_t link = ebs_plain_address(abi, registers->values[abi->ra]);
    uint64_t saved_link;
    if (find_code(state, link - 1) == last_code(state) ||
        !ebs_walk_is_credible_return(state, link) ||
        !ebs_stack_read(&state->stack, registers->values[abi->fp] + 8, &saved_link) ||
        ebs_plain_address(abi, saved_link) == link)
        return false;
    registers->known &= UINT32_C(1) << abi->fp;
    registers->pc = link;
    return true;
}

/* What calls main or a thread's function in musl never returns, so its code does not show its
 * frame. It was called by the entry point if that is the nearest return address on the stack. */
static bool step_to_entry_point(ebs_walk *state)
{
    ebs_registers *registers = &state->registers;
    const ebs_abi *abi = state->abi;
    if (state->interrupted || !rules_of(state, last_code(state)) || ebs_walk_in_go(state))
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

/* The runtime knows where the return address is, so a direct call will do: its callee may have
 * jumped to the generated code. */
static bool step_by_runtime(ebs_walk *state)
{
    const ebs_unwound_frame *frame = &state->frames[state->depth - 1];
    ebs_unwind_step step = {state->registers.pc, frame->sp, frame->fp, frame->interrupted};
    if (!state->input->step || !frame->code || frame->code->rules || !frame->sp ||
        !state->input->step(state->input->step_context, &step) ||
        (step.pc && !may_return_to(state, step.pc, true)))
        return false;
    /* Reading the return address again notes how much of the copy was needed. */
    uint64_t unused;
    ebs_stack_read(&state->stack, step.sp - state->abi->word_size, &unused);
    state->registers = (ebs_registers){.pc = step.pc};
    ebs_register_set(&state->registers, state->abi->sp, step.sp);
    ebs_register_set(&state->registers, state->abi->fp, step.fp);
    return true;
}

static bool step_by_general_rule(ebs_walk *state, bool *interrupted)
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

static bool step_through_signal(ebs_walk *state)
{
    ebs_registers interrupted = state->registers;
    if (!ebs_register_known(&interrupted, state->abi->sp) ||
        !ebs_registers_from_signal(state->abi, state->rule.cfa_offset, &interrupted, &state->stack))
        return false;
    state->registers = interrupted;
    return true;
}

/* Go's rules do not mention the frame pointer. They serve for the leaf, until it has set one. */
static bool go_frame_is_set_up(const ebs_walk *state)
{
    uint64_t cfa;
    return ebs_walk_in_go(state) && !state->rule.saved_fp && find_cfa(state, &cfa) &&
           state->registers.values[state->abi->fp] == cfa - 16;
}

bool ebs_walk_add_caller(ebs_walk *state)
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
        stepped = step_by_offsets(state) ||
                  (ebs_walk_keeps_frame_record(state) && step_by_frame_pointer(state));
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
    if (ebs_walk_add_frame(state, ebs_plain_address(state->abi, state->registers.pc), interrupted))
        return true;
    state->registers.known = 0;
    return false;
}
