#include "binary/unwind/blocked.h"

#include "binary/unwind/frame_rules.h"

/* The bit that stands for a register in an event's sample_regs_user. */
static uint64_t sample_bit(const ebs_abi *abi, unsigned number)
{
    for (unsigned bit = 0; abi->sample_mask >> bit; bit++)
        if (abi->sample_mask >> bit & 1 && abi->sampled[bit] == number)
            return UINT64_C(1) << bit;
    return 0;
}

/* A dead frame's record may still lie among a function's variables, and lead to the entry point as
 * well. But its return address follows a call of another function. */
static bool may_have_called(const ebs_unwound_frame *caller, const ebs_unwound_frame *callee)
{
    const ebs_code *from = caller->code, *to = callee->code;
    ebs_extent function, other;
    uint64_t target;
    if (!from->rules || !from->rules->abi || !to || !to->rules ||
        !ebs_frame_table_extent(to->rules->table, callee->pc - to->bias, &function) ||
        !from->rules->abi->follows_call(from->rules->elf, caller->pc + 1 - from->bias, &target))
        return false;
    if (!target || (from == to && target == function.start))
        return true;
    /* A call into another file goes through a stub, which is not where a function starts. */
    return from != to &&
           (!ebs_frame_table_extent(from->rules->table, target, &other) || other.start != target);
}

ebs_unwind_outcome ebs_unwind_blocked(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                                      uint64_t sp, uint64_t pc, ebs_unwound_frame *frames,
                                      size_t capacity)
{
    const ebs_abi *abi = input->abi ?: ebs_abi_find(NULL, false);
    /* Every ABI samples these three in this order. */
    uint64_t registers[] = {0, sp, pc};
    ebs_unwind_input without = *input;
    without.registers = registers + 1;
    without.register_mask = sample_bit(abi, abi->sp) | sample_bit(abi, EBS_PC_REGISTER);
    ebs_unwind_outcome known = ebs_unwind(unwinder, &without, frames, capacity);
    if (known.whole || !known.depth || !abi->register_count)
        return known;

    /* The walk has stopped at a function that needs the frame pointer, which no inner frame has
     * saved. It points at a frame record further up: a saved frame pointer and a return address. */
    ebs_unwind_input with = without;
    with.registers = registers;
    with.register_mask |= sample_bit(abi, abi->fp);
    size_t word = abi->word_size;
    for (size_t at = known.stack_used; at + 2 * word <= input->stack_size; at += word) {
        uint64_t return_address = ebs_load_word(input->stack + at + word, word);
        if (!input->find_code(input->context, ebs_plain_address(abi, return_address)))
            continue;
        registers[0] = sp + at;
        ebs_unwind_outcome guessed = ebs_unwind(unwinder, &with, frames, capacity);
        if (guessed.whole && guessed.depth > known.depth &&
            may_have_called(&frames[known.depth], &frames[known.depth - 1]))
            return guessed;
    }
    return ebs_unwind(unwinder, &without, frames, capacity);
}
