#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "binary/elf/capstone.h"
#include "binary/elf/elf_parts.h"
#include "binary/unwind/frame_rules.h"
#include "binary/unwind/skid.h"
#include "binary/unwind/startup_code.h"
#include "tests/tools/mappings.h"
#include "tests/unit/suite.h"

#if defined(__aarch64__)
static void take_registers(const ucontext_t *context, uint64_t *registers)
{
    memcpy(registers, context->uc_mcontext.regs, 31 * sizeof *registers);
    registers[SP] = context->uc_mcontext.sp;
    registers[PC] = context->uc_mcontext.pc;
}
#else
static void take_registers(const ucontext_t *context, uint64_t *registers)
{
    static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < REGISTERS; i++)
        registers[i] = context->uc_mcontext.gregs[order[i]];
}
#endif

enum {
    DEPTH = 64,
    SAMPLES = 60,
    COPY_SIZE = 32768
};

typedef struct {
    uint64_t registers[REGISTERS];
    uint8_t stack[COPY_SIZE];
    size_t stack_size;
    void *truth[DEPTH]; /* from libgcc's unwinder, beginning in the signal handler */
    int truth_length;
} snapshot;

static snapshot snapshots[SAMPLES];
static volatile sig_atomic_t taken;
static int own_memory;

static void take_snapshot(int signal G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED, void *context)
{
    if (taken == SAMPLES)
        return;
    snapshot *shot = &snapshots[taken];
    take_registers(context, shot->registers);
    shot->stack_size = pread(own_memory, shot->stack, COPY_SIZE, (off_t)shot->registers[SP]);
    shot->truth_length = backtrace(shot->truth, DEPTH);
    taken++;
}

static int compare_by_text(const void *left, const void *right)
{
    char texts[2][32];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(texts[0], sizeof *texts, "%g", *(const double *)left);
    snprintf(texts[1], sizeof *texts, "%g", *(const double *)right);
    return strcmp(texts[0], texts[1]);
}

static void sort_until_taken(int count)
{
    while (taken < count) {
        double numbers[50];
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            numbers[i] = 1.0 / (double)(i * 37 % 101 + 1);
        qsort(numbers, G_N_ELEMENTS(numbers), sizeof *numbers, compare_by_text);
    }
}

static void sort_in_handler(int signal G_GNUC_UNUSED)
{
    sort_until_taken(SAMPLES);
}

/* Half of them are under a signal frame. */
static void take_snapshots(void)
{
    taken = 0;
    own_memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    backtrace(snapshots[0].truth, DEPTH); /* loads libgcc, which a handler must not do */
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = take_snapshot, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = sort_in_handler}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    sort_until_taken(SAMPLES / 2);
    raise(SIGUSR1);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    close(own_memory);
}

static ebs_unwind_outcome unwind(ebs_unwinder *unwinder, GArray *mappings, const snapshot *shot,
                                 size_t stack_size, ebs_unwound_frame frames[DEPTH])
{
    /* A block of just that size, so that a sanitizer sees any read outside it. */
    g_autofree uint8_t *stack = g_memdup2(shot->stack, stack_size);
    ebs_unwind_input input = {shot->registers, stack, stack_size, .find_code = find_mapped_code,
                              .context = mappings};
    return ebs_unwind(unwinder, &input, frames, DEPTH);
}

START_TEST(frames_agree_with_libgcc)
{
    take_snapshots();
    g_autoptr(GArray) mappings = read_mappings(getpid());
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    int compared = 0;
    for (const snapshot *shot = snapshots; shot < snapshots + SAMPLES; shot++) {
        ebs_unwound_frame frames[DEPTH];
        ebs_unwind_outcome outcome = unwind(unwinder, mappings, shot, shot->stack_size, frames);
        int leaf = 0;
        while (leaf < shot->truth_length && (uintptr_t)shot->truth[leaf] != shot->registers[PC])
            leaf++;
        /* libgcc cannot leave a stub that has no rules. */
        if (shot->truth_length - leaf < 4)
            continue;
        ck_assert(outcome.whole);
        ck_assert_uint_eq(outcome.depth, shot->truth_length - leaf);
        for (size_t i = 0; i < outcome.depth; i++)
            ck_assert_uint_le((uintptr_t)shot->truth[leaf + i] - frames[i].pc, 1);
        compared++;
    }
    ck_assert_int_gt(compared, SAMPLES / 2);
}
END_TEST

static __attribute__((noinline)) void returns_at_once(void)
{
    __asm__ volatile("");
}

static __attribute__((noinline)) void interrupted_after_a_call(snapshot *shot, ucontext_t *context)
{
    returns_at_once();
    getcontext(context);
    take_registers(context, shot->registers);
    shot->stack_size = pread(own_memory, shot->stack, COPY_SIZE, (off_t)shot->registers[SP]);
    shot->truth_length = backtrace(shot->truth, DEPTH);
}

/* The kernel puts the event's address among the interrupt's registers, as it does for IBS. */
static size_t unwind_precise(snapshot *shot, uint64_t interrupt_pc, uint64_t event_pc,
                             ebs_unwound_frame frames[DEPTH])
{
    g_autoptr(GArray) mappings = read_mappings(getpid());
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    shot->registers[PC] = event_pc;
    ebs_unwind_input input = {shot->registers,    shot->stack, shot->stack_size,
                              &interrupt_pc,      1,           .find_code = find_mapped_code,
                              .context = mappings};
    ebs_unwind_outcome outcome = ebs_unwind_after_skid(unwinder, &input, event_pc, frames, DEPTH);
    ck_assert_uint_eq(frames[0].pc, event_pc);
    ck_assert(outcome.whole == (outcome.depth > 1));
    return outcome.depth;
}

START_TEST(a_precise_sample_gets_its_true_callers_or_none)
{
    snapshot *shot = snapshots;
    own_memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    interrupted_after_a_call(shot, &(ucontext_t){0});
    close(own_memory);
    /* A sanitizer's backtrace() adds a frame of its own. */
    void **truth = shot->truth;
    uint64_t pc = shot->registers[PC], start = (uintptr_t)interrupted_after_a_call;
    while ((uintptr_t)*truth - start > 4096)
        truth++;
    size_t depth = (size_t)(shot->truth + shot->truth_length - truth);
    uint64_t call = (uintptr_t)truth[1] - 1;
    ebs_unwound_frame frames[DEPTH];

    /* At the function's first instruction, whose rule does not fit the registers. */
    ck_assert_uint_eq(unwind_precise(shot, pc, start, frames), depth);
    ck_assert_uint_eq(frames[1].pc, call);
    /* In its caller, before the call. */
    ck_assert_uint_eq(unwind_precise(shot, pc, call - 1, frames), depth - 1);
    ck_assert_uint_eq(frames[1].pc, (uintptr_t)truth[2] - 1);
    /* In a function that has returned. */
    ck_assert_uint_eq(unwind_precise(shot, pc, (uintptr_t)returns_at_once, frames), depth + 1);
    ck_assert(start < frames[1].pc && frames[1].pc < pc && frames[2].pc == call);
    /* Somewhere else. */
    ck_assert_uint_eq(unwind_precise(shot, pc, (uintptr_t)sort_in_handler, frames), 1);
}
END_TEST

START_TEST(a_short_copy_gives_the_inner_frames_and_says_so)
{
    take_snapshots();
    g_autoptr(GArray) mappings = read_mappings(getpid());
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    const snapshot *shot = &snapshots[SAMPLES - 1];
    ebs_unwound_frame all[DEPTH];
    ebs_unwind_outcome full = unwind(unwinder, mappings, shot, shot->stack_size, all);
    ck_assert(full.whole && !full.copy_ran_out);
    ck_assert(unwind(unwinder, mappings, shot, full.stack_used, all).whole);
    for (size_t size = 0; size + 128 < full.stack_used; size += 72) {
        ebs_unwound_frame frames[DEPTH];
        ebs_unwind_outcome cut = unwind(unwinder, mappings, shot, size, frames);
        ck_assert(!cut.whole && cut.copy_ran_out && cut.depth >= 1 && cut.depth < full.depth);
        for (size_t i = 0; i < cut.depth; i++)
            ck_assert(frames[i].pc == all[i].pc && frames[i].code == all[i].code);
    }
}
END_TEST

static uint64_t random_word(GRand *random, GArray *mappings, uint64_t stack)
{
    const ebs_code *code =
        &g_array_index(mappings, mapping, g_rand_int(random) % mappings->len).code;
    switch (g_rand_int(random) % 5) {
    case 0:
        return (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    case 1:
    case 2:
        return stack + g_rand_int(random) % 512 * 8;
    default:
        return code->start + g_rand_int(random) % (code->end - code->start);
    }
}

START_TEST(garbage_stacks_stay_within_known_code)
{
    g_autoptr(GArray) mappings = read_mappings(getpid());
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    const uint64_t start = UINT64_C(0x7ffc00000000);
    size_t deepest = 0;
    for (int round = 0; round < 3000; round++) {
        uint64_t registers[REGISTERS];
        uint64_t chain[16];
        size_t words = g_rand_int(random) % 512;
        g_autofree uint64_t *stack = g_new(uint64_t, words);
        for (size_t i = 0; i < words; i++)
            stack[i] = random_word(random, mappings, start);
        for (size_t i = 0; i < REGISTERS; i++)
            chain[i % G_N_ELEMENTS(chain)] = registers[i] = random_word(random, mappings, start);
        if (round % 8)
            registers[SP] = start;
        ebs_unwind_input input = {
            round % 16 ? registers : NULL, (uint8_t *)stack, words * 8,          chain,
            G_N_ELEMENTS(chain),           find_mapped_code, .context = mappings};
        ebs_unwound_frame frames[DEPTH];
        ebs_unwind_outcome outcome = ebs_unwind(unwinder, &input, frames, DEPTH);
        bool sound =
            outcome.depth >= 1 && outcome.depth <= DEPTH && outcome.stack_used <= words * 8;
        for (size_t i = 1; i < outcome.depth; i++)
            sound &= frames[i].code && frames[i].code == find_mapped_code(mappings, frames[i].pc);
        ck_assert(sound);
        deepest = MAX(deepest, outcome.depth);
    }
    ck_assert_uint_gt(deepest, 3);
}
END_TEST

/* Overwrites a few bytes, mostly in the parts that ebs reads. */
static void damage(int fd, const ebs_elf *intact, GRand *random)
{
    static const char *const parts[] = {".eh_frame", ".eh_frame", ".eh_frame_hdr", ".symtab",
                                        ".dynsym",   ".rela.plt", ".shstrtab",     ".plt"};
    for (int left = g_rand_int_range(random, 1, 12); left > 0; left--) {
        size_t choice = g_rand_int(random) % (G_N_ELEMENTS(parts) + 3);
        const GElf_Shdr *part =
            choice < G_N_ELEMENTS(parts) ? ebs_elf_section(intact, parts[choice]) : NULL;
        uint64_t start = part ? part->sh_offset : choice % 2 ? intact->header.e_shoff : 0;
        uint64_t size = part ? part->sh_size : start ? intact->section_count * 64 : 1024;
        uint32_t bytes = g_rand_boolean(random) ? g_rand_int(random) : UINT32_MAX;
        ck_assert_int_gt(pwrite(fd, &bytes, g_rand_int_range(random, 1, 5),
                                (off_t)(start + g_rand_int(random) % size)),
                         0);
    }
    if (g_rand_int(random) % 16 == 0)
        ck_assert_int_eq(ftruncate(fd, (off_t)(g_rand_int(random) % intact->size)), 0);
}

static const ebs_code *find_only_code(void *code, uint64_t pc)
{
    return pc < ((ebs_code *)code)->end ? code : NULL;
}

/* Names and unwinds addresses all over the file, and returns how many had a caller. */
static int exercise(ebs_unwinder *unwinder, ebs_elf *elf, const GElf_Shdr *text, GRand *random)
{
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_elf(elf, NULL);
    ebs_code code = {.end = text->sh_addr + text->sh_size, .rules = ebs_frame_rules_new(elf)};
    ebs_elf_load_bias(elf, 0, code.end, 0, &(uint64_t){0});
    int stepped = 0;
    for (uint64_t pc = text->sh_addr - 128; pc < code.end; pc += g_rand_int_range(random, 1, 80)) {
        ebs_symbol symbol;
        ebs_symbols_find(symbols, pc, &symbol);
        uint64_t stack[64];
        for (size_t i = 0; i < G_N_ELEMENTS(stack); i++)
            stack[i] = text->sh_addr + (pc * 31 + i * 97) % text->sh_size;
        uint64_t registers[REGISTERS] = {[FP] = 1 << 30, [SP] = 1 << 30, [PC] = pc};
        ebs_unwind_input input = {registers, (uint8_t *)stack, sizeof stack,
                                  .find_code = find_only_code, .context = &code};
        ebs_unwound_frame frames[8];
        stepped += ebs_unwind(unwinder, &input, frames, G_N_ELEMENTS(frames)).depth > 1;
    }
    ebs_frame_rules_free(code.rules);
    return stepped;
}

START_TEST(damaged_files_do_no_harm)
{
    g_autofree char *path =
        g_build_filename(getenv("EBS_BUILD") ?: "build", "workloads/split", NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
    g_autoptr(ebs_elf) intact = ebs_elf_adopt(open(path, O_RDONLY | O_CLOEXEC), path);
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int stepped = 0;
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        ebs_autoclose int fd = memfd_create("damaged", MFD_CLOEXEC);
        ck_assert_int_eq(write(fd, bytes, size), size);
        damage(fd, intact, random);
        g_autoptr(ebs_elf) elf = NULL;
        g_autoptr(ebs_error) error = ebs_elf_open(fd, path, &elf);
        if (error)
            refused++;
        else
            stepped += exercise(unwinder, elf, ebs_elf_section(intact, ".text"), random);
    }
    ck_assert_int_gt(refused, 0);
    ck_assert_int_gt(stepped, 1000);
}
END_TEST

static bool are_alike(const ebs_rule *a, const ebs_rule *b)
{
    return a->kind == b->kind && a->cfa_register == b->cfa_register &&
           a->cfa_offset == b->cfa_offset && a->saved_ra == b->saved_ra &&
           a->saved_fp == b->saved_fp && memcmp(a->saved, b->saved, sizeof a->saved) == 0;
}

START_TEST(a_row_known_by_its_fingerprint_is_what_libdw_gives)
{
    Dl_info library;
    ck_assert(dladdr((void *)g_hash_table_new, &library));
    g_autoptr(ebs_elf) elf =
        ebs_elf_adopt(open(library.dli_fname, O_RDONLY | O_CLOEXEC), library.dli_fname);
    const GElf_Shdr *text = ebs_elf_section(elf, ".text");
    ebs_frame_rules *busy = ebs_frame_rules_new(elf), *forgetful = ebs_frame_rules_new(elf);
    int differing = 0, compared = 0;
    for (uint64_t pc = text->sh_addr; pc < text->sh_addr + text->sh_size; pc += 23) {
        ebs_extent extent;
        forgetful->evaluations = 0;
        ebs_rule known = ebs_frame_rules_at(busy, pc, true, &extent);
        ebs_rule fresh = ebs_frame_rules_at(forgetful, pc, true, &extent);
        differing += !are_alike(&known, &fresh);
        compared += fresh.kind == EBS_RULE_OFFSETS;
    }
    ck_assert(busy->known_rows && !forgetful->known_rows);
    ck_assert_int_gt(compared, 10000);
    ck_assert_int_eq(differing, 0);
    ebs_frame_rules_free(busy);
    ebs_frame_rules_free(forgetful);
}
END_TEST

/* The code is from GCC's _init, __do_global_dtors_aux and their helpers. */
START_TEST(startup_code_is_decoded_as_capstone_does)
{
    static const uint8_t code[] =
        "\x48\x83\xec\x08\x48\x8b\x05\xc5\x6f\0\0\x48\x85\xc0\x74\x02\xff\xd0\x48\x83\xc4\x08\xc3"
        "\xf3\x0f\x1e\xfa\x80\x3d\x8d\x6d\0\0\0\x75\x2b\x55\x48\x83\x3d\x52\x6b\0\0\0\x48\x89\xe5"
        "\x74\x0c\x48\x8b\x3d\xd6\x6c\0\0\xe8\x29\xfe\xff\xff\xc6\x05\x65\x6d\0\0\x01\x5d\xc3"
        "\x48\x8d\x3d\xa9\x6d\0\0\x48\x8d\x35\xa2\x6d\0\0\x48\x29\xfe\x48\x89\xf0\x48\xc1\xee\x3f"
        "\x48\xc1\xf8\x03\x48\x01\xc6\x48\xd1\xfe\xe9\x77\xff\xff\xff\xeb\x8a\xff\xe0\x48\x39\xf8"
        "\x48\x8d\x05\xd2\x6d\0\0\xb8\x10\x40\x40\0\x48\x3d\x10\x40\x40\0\xbf\x10\x40\x40\0"
        "\xbe\x10\x40\x40\0\x48\x81\xee\x10\x40\x40\0"
        "\x48\xc7\xc0\x0f\0\0\0\x0f\x05\x0f\x1f\x80\0\0\0\0";
    const ebs_capstone *capstone = ebs_capstone_load();
    csh handle;
    ck_assert(capstone && !capstone->open(CS_ARCH_X86, CS_MODE_64, &handle));
    cs_insn *all;
    size_t count = capstone->disasm(handle, code, sizeof code - 1, 0x1000, 0, &all), at = 0;
    for (const cs_insn *truth = all; truth < all + count; at += truth++->size) {
        ebs_instruction ours;
        ck_assert(ebs_decode_startup_code(code + at, sizeof code - 1 - at, truth->address, &ours));
        ck_assert_uint_eq(ours.length, truth->size);
        bool goes_on = truth->mnemonic[0] != 'j' && !strstr("call ret", truth->mnemonic);
        ck_assert(goes_on == (ours.flow == EBS_FLOW_NEXT));
        ck_assert_uint_eq(ours.target, goes_on ? 0 : strtoull(truth->op_str, NULL, 16));
        int lowered = 0;
        for (const ebs_effect *each = ours.effects; each < ours.effects + ours.effect_count; each++)
            lowered -= each->offset;
        int moves = truth->mnemonic[0] == 'p' || g_str_has_prefix(truth->op_str, "rsp") ? 8 : 0;
        ck_assert_int_eq(lowered, strstr("push sub", truth->mnemonic) ? moves : -moves);
    }
    ck_assert_uint_eq(at, sizeof code - 1);
    capstone->free(all, count);
    capstone->close(&handle);
}
END_TEST

EBS_SUITE(unwind, startup_code_is_decoded_as_capstone_does,
          a_row_known_by_its_fingerprint_is_what_libdw_gives, frames_agree_with_libgcc,
          a_precise_sample_gets_its_true_callers_or_none,
          a_short_copy_gives_the_inner_frames_and_says_so, garbage_stacks_stay_within_known_code,
          damaged_files_do_no_harm)
