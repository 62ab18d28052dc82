#include "binary/unwind/abi.h"

static uint32_t instruction_at(const ebs_elf *elf, uint64_t address)
{
    uint32_t instruction = 0;
    ebs_elf_read_at(elf, address, &instruction, sizeof instruction);
    return instruction;
}

static int signal_offset(const ebs_elf *elf, uint64_t address)
{
    const uint32_t load_number = 0xd2801168; /* mov x8, __NR_rt_sigreturn */
    const uint32_t system_call = 0xd4000001;
    uint32_t here = instruction_at(elf, address);
    bool found = (here == load_number && instruction_at(elf, address + 4) == system_call) ||
                 (here == system_call && instruction_at(elf, address - 4) == load_number);
    return found ? 128 + 184 : 0; /* siginfo_t, then ucontext_t up to uc_mcontext.regs */
}

static bool follows_call(const ebs_elf *elf, uint64_t address, uint64_t *callee)
{
    uint32_t call = instruction_at(elf, address - 4);
    bool direct = call >> 26 == 0x25; /* bl */
    *callee = direct ? address - 4 + ((int32_t)(call << 6) >> 4) : 0;
    return direct || (call & 0xfefff000) == 0xd63f0000; /* blr, with or without a key */
}

static int words_pushed(const ebs_elf *elf, uint64_t address)
{
    uint32_t here = instruction_at(elf, address);
    bool frameless = here == 0xd65f03c0 ||              /* ret */
                     here == 0xd503245f ||              /* bti c */
                     here == 0xd503233f ||              /* paciasp */
                     here == 0xd50323bf ||              /* autiasp */
                     (here & 0xffc07fff) == 0xa9807bfd; /* stp x29, x30, [sp, -N]! */
    return frameless ? 0 : -1;
}

/* perf's samples and the kernel's signal frames both hold x0 to x30, sp and pc. */
static const uint8_t in_order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                   22, 23, 24, 25, 26, 27, 28, 29, 30, 31, EBS_PC_REGISTER};

const ebs_abi ebs_abi_arm64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .fp = 29,
    .ra = 30,
    .sp = 31,
    .register_count = 32,
    .preserved_count = 10,
    .preserved = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28},
    .sample_mask = (UINT64_C(1) << 33) - 1,
    .sampled = in_order,
    .signal_count = G_N_ELEMENTS(in_order),
    .signal_saved = in_order,
    .signal_offset = signal_offset,
    .follows_call = follows_call,
    .words_pushed = words_pushed,
    .decode = ebs_decode_arm64,
};
