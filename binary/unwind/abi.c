#include "binary/unwind/abi.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE "aarch64"
#else
#define OWN_ARCHITECTURE ""
#endif

const ebs_abi *ebs_abi_find(const char *architecture, bool is_32_bit)
{
    static const ebs_abi unknown = {.word_size = 8};
    architecture = architecture ?: OWN_ARCHITECTURE;
    if (g_str_equal(architecture, "x86_64"))
        return is_32_bit ? &ebs_abi_i386 : &ebs_abi_x86_64;
    if (architecture[0] == 'i' && g_str_has_suffix(architecture, "86"))
        return &ebs_abi_i386;
    return g_str_equal(architecture, "aarch64") && !is_32_bit ? &ebs_abi_arm64 : &unknown;
}

const ebs_abi *ebs_abi_of_elf(const ebs_elf *elf)
{
    const ebs_abi *const known[] = {&ebs_abi_x86_64, &ebs_abi_i386, &ebs_abi_arm64};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (known[i]->elf_machine == elf->header.e_machine &&
            known[i]->word_size == ebs_elf_word_size(elf))
            return known[i];
    return NULL;
}

uint64_t ebs_unwind_register_mask(void)
{
    return ebs_abi_find(NULL, false)->sample_mask;
}

static void set_register(ebs_registers *registers, uint8_t number, uint64_t value)
{
    if (number == EBS_PC_REGISTER)
        registers->pc = value;
    else if (number != EBS_NO_REGISTER)
        ebs_register_set(registers, number, value);
}

void ebs_registers_from_sample(const ebs_abi *abi, ebs_registers *registers,
                               const uint64_t *sampled, uint64_t mask)
{
    registers->known = 0;
    for (; mask && abi->sample_mask >> __builtin_ctzll(mask); mask &= mask - 1, sampled++)
        set_register(registers, abi->sampled[__builtin_ctzll(mask)],
                     ebs_load_word(sampled, abi->word_size));
    /* x86's rules name the instruction pointer by the return address's number. */
    if (abi->call_pushes)
        ebs_register_set(registers, abi->ra, registers->pc);
}

bool ebs_registers_from_signal(const ebs_abi *abi, int offset, ebs_registers *registers,
                               ebs_stack_copy *stack)
{
    uint64_t saved = registers->values[abi->sp] + offset;
    for (size_t i = 0; i < abi->signal_count; i++) {
        uint64_t value;
        if (!ebs_stack_read(stack, saved + abi->word_size * i, &value))
            return false;
        set_register(registers, abi->signal_saved[i], value);
    }
    if (abi->call_pushes)
        ebs_register_set(registers, abi->ra, registers->pc);
    return true;
}
