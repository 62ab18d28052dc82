#include "binary/unwind/abi.h"

#define STARTS_WITH(code, literal) (memcmp(code, literal, sizeof(literal) - 1) == 0)

static int signal_offset(const ebs_elf *elf, uint64_t address)
{
    uint8_t code[9] = {0};
    ebs_elf_read_at(elf, address, code, sizeof code);
    /* mov $__NR_rt_sigreturn, %rax; syscall */
    bool found = STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ||
                 STARTS_WITH(code, "\xb8\x0f\0\0\0\x0f\x05");
    /* A sample in that system call has the address of the padding after it. */
    if (STARTS_WITH(code, "\x0f\x1f") && ebs_elf_read_at(elf, address - 9, code, sizeof code))
        found = STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    return found ? 40 : 0; /* of uc_mcontext in ucontext_t */
}

/* The length of `call *operand`, from its ModR/M and SIB bytes. */
static size_t indirect_call_length(uint8_t operand, uint8_t index)
{
    unsigned mode = operand >> 6;
    bool indexed = mode != 3 && (operand & 7) == 4;
    bool far = mode == 2 || (mode == 0 && ((indexed ? index : operand) & 7) == 5);
    return 2 + indexed + (far ? 4 : mode == 1);
}

static bool follows_call(const ebs_elf *elf, uint64_t address, uint64_t *callee)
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

static int words_pushed(const ebs_elf *elf, uint64_t address)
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

static int signal_offset_32(const ebs_elf *elf, uint64_t address)
{
    uint8_t code[8] = {0};
    ebs_elf_read_at(elf, address, code, sizeof code);
    /* pop %eax; mov $__NR_sigreturn, %eax; int $0x80. Only the signal's number lies between. */
    if (STARTS_WITH(code, "\x58\xb8\x77\0\0\0\xcd\x80"))
        return 4;
    /* mov $__NR_rt_sigreturn, %eax; int $0x80. Three arguments, siginfo_t and uc_stack do. */
    return STARTS_WITH(code, "\xb8\xad\0\0\0\xcd\x80") ? 12 + 128 + 20 : 0;
}

static int words_pushed_32(const ebs_elf *elf, uint64_t address)
{
    uint8_t code[4] = {0};
    ebs_elf_read_at(elf, address, code, sizeof code);
    return code[0] == 0xc3 /* ret */ || STARTS_WITH(code, "\x55\x89\xe5") ? 0 : -1;
}

#define NONE EBS_NO_REGISTER

/* ax, bx, cx, dx, si, di, bp, sp, ip; the flags and six segments; r8 to r15 */
static const uint8_t sampled_64[] = {0,    3,    2,    1,    4,    5,    6,    7, EBS_PC_REGISTER,
                                     NONE, NONE, NONE, NONE, NONE, NONE, NONE, 8, 9,
                                     10,   11,   12,   13,   14,   15};
static const uint8_t sampled_32[] = {0, 3, 1, 2, 6, 7, 5, 4, EBS_PC_REGISTER};
static const uint8_t signal_saved[] = {
    8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, EBS_PC_REGISTER};
static const uint8_t signal_saved_32[] = {NONE, NONE, NONE, NONE,           7, 6, 5, 4, 3, 2, 1,
                                          0,    NONE, NONE, EBS_PC_REGISTER};

const ebs_abi ebs_abi_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .call_pushes = 8,
    .fp = 6,
    .sp = 7,
    .ra = 16,
    .register_count = 17,
    .preserved_count = 5,
    .preserved = {3, 12, 13, 14, 15},
    .sample_mask = 0xff01ff,
    .sampled = sampled_64,
    .signal_count = G_N_ELEMENTS(signal_saved),
    .signal_saved = signal_saved,
    .signal_offset = signal_offset,
    .follows_call = follows_call,
    .words_pushed = words_pushed,
    .decode = ebs_decode_x86,
};

const ebs_abi ebs_abi_i386 = {
    .elf_machine = EM_386,
    .word_size = 4,
    .call_pushes = 4,
    .fp = 5,
    .sp = 4,
    .ra = 8,
    .register_count = 9,
    .preserved_count = 3,
    .preserved = {3, 6, 7},
    .sample_mask = 0x1ff,
    .sampled = sampled_32,
    .signal_count = G_N_ELEMENTS(signal_saved_32),
    .signal_saved = signal_saved_32,
    .signal_offset = signal_offset_32,
    .follows_call = follows_call,
    .words_pushed = words_pushed_32,
    .decode = ebs_decode_x86,
};
