#include "binary/unwind/machine.h"

#include <signal.h>
#include <sys/ucontext.h>

#include "binary/unwind/unwind.h"

#if defined(__aarch64__)

uint64_t ebs_unwind_register_mask(void)
{
    return (UINT64_C(1) << 33) - 1; /* x0 to x30, sp, pc */
}

void ebs_registers_from_sample(ebs_registers *registers, const uint64_t *sampled)
{
    memcpy(registers->values, sampled, sizeof registers->values);
    registers->pc = sampled[EBS_REGISTERS];
    registers->known = UINT32_MAX;
}

bool ebs_registers_from_signal(ebs_registers *registers, ebs_stack_copy *stack)
{
    uint64_t saved =
        registers->values[EBS_SP] + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    uint64_t values[EBS_REGISTERS + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (!ebs_stack_read(stack, saved + 8 * i, &values[i]))
            return false;
    ebs_registers_from_sample(registers, values);
    return true;
}

static uint32_t instruction_at(const ebs_elf *elf, uint64_t address)
{
    uint32_t instruction = 0;
    ebs_elf_read_at(elf, address, &instruction, sizeof instruction);
    return instruction;
}

bool ebs_code_is_signal_return(const ebs_elf *elf, uint64_t address)
{
    const uint32_t load_number = 0xd2801168; /* mov x8, __NR_rt_sigreturn */
    const uint32_t system_call = 0xd4000001;
    uint32_t here = instruction_at(elf, address);
    return (here == load_number && instruction_at(elf, address + 4) == system_call) ||
           (here == system_call && instruction_at(elf, address - 4) == load_number);
}

bool ebs_code_follows_call(const ebs_elf *elf, uint64_t address, uint64_t *callee)
{
    uint32_t call = instruction_at(elf, address - 4);
    bool direct = call >> 26 == 0x25; /* bl */
    *callee = direct ? address - 4 + ((int32_t)(call << 6) >> 4) : 0;
    return direct || (call & 0xfefff000) == 0xd63f0000; /* blr, with or without a key */
}

int ebs_code_words_pushed(const ebs_elf *elf, uint64_t address)
{
    uint32_t here = instruction_at(elf, address);
    bool frameless = here == 0xd65f03c0 ||              /* ret */
                     here == 0xd503245f ||              /* bti c */
                     here == 0xd503233f ||              /* paciasp */
                     here == 0xd50323bf ||              /* autiasp */
                     (here & 0xffc07fff) == 0xa9807bfd; /* stp x29, x30, [sp, -N]! */
    return frameless ? 0 : -1;
}

#else

uint64_t ebs_unwind_register_mask(void)
{
#if defined(__x86_64__)
    return 0xff01ff; /* ax, bx, cx, dx, si, di, bp, sp, ip; r8 to r15 */
#else
    return 0;
#endif
}

void ebs_registers_from_sample(ebs_registers *registers, const uint64_t *sampled)
{
    static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < EBS_REGISTERS; i++)
        registers->values[numbers[i]] = sampled[i];
    registers->pc = registers->values[EBS_RA];
    registers->known = (1 << EBS_REGISTERS) - 1;
}

bool ebs_registers_from_signal(ebs_registers *registers, ebs_stack_copy *stack)
{
    static const uint8_t numbers[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    uint64_t saved = registers->values[EBS_SP] + offsetof(ucontext_t, uc_mcontext);
    for (size_t i = 0; i < EBS_REGISTERS; i++) {
        uint64_t value;
        if (!ebs_stack_read(stack, saved + 8 * i, &value))
            return false;
        ebs_register_set(registers, numbers[i], value);
    }
    registers->pc = registers->values[EBS_RA];
    return true;
}

#define STARTS_WITH(code, literal) (memcmp(code, literal, sizeof(literal) - 1) == 0)

bool ebs_code_is_signal_return(const ebs_elf *elf, uint64_t address)
{
    uint8_t code[9] = {0};
    ebs_elf_read_at(elf, address, code, sizeof code);
    /* mov $__NR_rt_sigreturn, %rax; syscall */
    return STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ||
           STARTS_WITH(code, "\xb8\x0f\0\0\0\x0f\x05");
}

/* The length of `call *operand`, from its ModR/M and SIB bytes. */
static size_t indirect_call_length(uint8_t operand, uint8_t index)
{
    unsigned mode = operand >> 6;
    bool indexed = mode != 3 && (operand & 7) == 4;
    bool far = mode == 2 || (mode == 0 && ((indexed ? index : operand) & 7) == 5);
    return 2 + indexed + (far ? 4 : mode == 1);
}

bool ebs_code_follows_call(const ebs_elf *elf, uint64_t address, uint64_t *callee)
{
    enum {
        LONGEST = 7
    };
    uint8_t code[LONGEST + 1] = {0};
    ebs_elf_read_at(elf, address - LONGEST, code, LONGEST);
    *callee = 0;
    for (size_t length = 2; length <= LONGEST; length++) {
        const uint8_t *call = code + LONGEST - length;
        if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
            indirect_call_length(call[1], call[2]) == length)
            return true;
    }
    if (code[LONGEST - 5] != 0xe8)
        return false;
    *callee = address + (int32_t)ebs_load32(code + LONGEST - 4);
    return true;
}

int ebs_code_words_pushed(const ebs_elf *elf, uint64_t address)
{
    uint8_t window[1 + 8] = {0};
    const uint8_t *code = window + 1;
    ebs_elf_read_at(elf, address - 1, window, 1);
    ebs_elf_read_at(elf, address, window + 1, sizeof window - 1);
    if (STARTS_WITH(window, "\x55\x48\x89\xe5")) /* between push %rbp and mov %rsp, %rbp */
        return 1;
    /* glibc's clone has no rules just after its system call: test; jl error; jz child; ret */
    bool in_clone = STARTS_WITH(code, "\x48\x85\xc0\x7c") && STARTS_WITH(code + 5, "\x74\x01\xc3");
    bool frameless = code[0] == 0xc3 /* ret */ ||
                     STARTS_WITH(code, "\xf3\x0f\x1e\xfa") /* endbr */ ||
                     STARTS_WITH(code, "\x55\x48\x89\xe5") || in_clone;
    return frameless ? 0 : -1;
}

#endif
