/* Rules that are read from a C library's instructions, against those that its compiler wrote. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

#include "binary/unwind/code_flow.h"
#include "binary/unwind/frame_rules.h"
#include "tests/unit/suite.h"

typedef struct {
    unsigned tried;
    unsigned inferred;
    unsigned wrong;
} score;

static void compare_at(ebs_frame_rules *rules, uint64_t pc, bool interrupted, score *total)
{
    ebs_extent extent;
    ebs_rule written = ebs_frame_rules_at(rules, pc - !interrupted, interrupted, &extent);
    if (written.kind != EBS_RULE_OFFSETS)
        return;
    ebs_rule read = ebs_rule_from_code(rules->elf, rules->abi, pc, interrupted);
    total->tried++;
    if (read.kind != EBS_RULE_INFERRED)
        return;
    total->inferred++;
    /* A frame can be told from either register, and arm64 keeps a saved return address in its
     * register too, until the first call. */
    total->wrong += read.cfa_register == written.cfa_register &&
                    (read.cfa_offset != written.cfa_offset ||
                     (read.saved_ra != written.saved_ra && (read.saved_ra || !interrupted)));
}

static void compare_library(const char *path, unsigned most_wrong_per_1000)
{
    g_autoptr(ebs_elf) elf = ebs_elf_adopt(open(path, O_RDONLY | O_CLOEXEC), path);
    ck_assert_msg(elf, "needs %s", path);
    ebs_frame_rules *rules = ebs_frame_rules_new(elf);
    const GElf_Shdr *text = ebs_elf_section(elf, ".text");
    ebs_code_reader reader = {.elf = elf};
    score total = {0};
    unsigned seen = 0;
    for (uint64_t at = text->sh_addr; at < text->sh_addr + text->sh_size; at += 8192) {
        ebs_extent function = {0};
        ebs_frame_table_extent(rules->table, at, &function);
        ebs_instruction instruction;
        /* After a jump or a return comes padding, which never runs. */
        for (uint64_t pc = function.start;
             pc < function.end && rules->abi->decode(&reader, pc, &instruction) &&
             instruction.flow < EBS_FLOW_JUMP;
             pc += instruction.length) {
            if (seen++ % 5 == 0)
                compare_at(rules, pc, true, &total);
            if (instruction.flow == EBS_FLOW_CALL)
                compare_at(rules, pc + instruction.length, false, &total);
        }
    }
    ebs_frame_rules_free(rules);
    ck_assert_uint_gt(total.tried, 1000);
    ck_assert_uint_gt(total.inferred, total.tried * 9 / 10);
    ck_assert_uint_lt(total.wrong, total.inferred * most_wrong_per_1000 / 1000);
}

/* ./bootstrap installs every package that a test needs, so under it none may be missing. */
static void compare_packaged_library(const char *path, const char *reason,
                                     unsigned most_wrong_per_1000)
{
    skip_unless(g_file_test(path, G_FILE_TEST_EXISTS) || g_getenv("EBS_HAS_PACKAGES"), reason);
    compare_library(path, most_wrong_per_1000);
}

START_TEST(rules_from_x86_code_are_the_compilers)
{
#if defined(__x86_64__)
    Dl_info library;
    ck_assert(dladdr((void *)gnu_get_libc_version, &library));
    compare_library(library.dli_fname, 2);
#else
    note_skip("needs x86-64");
#endif
}
END_TEST

/* Here a caller's frame grows and shrinks with its arguments, so a path through a call that never
 * returns can mislead. The unwinder then finds no return address, and stops. */
START_TEST(rules_from_32_bit_code_are_the_compilers)
{
#if defined(__x86_64__)
    compare_packaged_library("/usr/lib32/libc.so.6", "needs libc6-i386", 30);
#else
    note_skip("needs x86-64");
#endif
}
END_TEST

START_TEST(rules_from_arm64_code_are_the_compilers)
{
    compare_packaged_library("/usr/aarch64-linux-gnu/lib/libc.so.6", "needs libc6-arm64-cross", 2);
}
END_TEST

EBS_SUITE(code_flow, rules_from_x86_code_are_the_compilers,
          rules_from_32_bit_code_are_the_compilers, rules_from_arm64_code_are_the_compilers)
