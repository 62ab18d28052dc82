#include "analysis/annotate/disassembler.h"

#include "binary/elf/capstone.h"
#include "binary/elf/elf_parts.h"

enum {
    LONGEST_INSTRUCTION = 15
};

struct ebs_disassembler {
    const ebs_elf *elf;
    const ebs_capstone *library;
    csh handle;
    bool is_arm;
};

ebs_error *ebs_disassembler_new(const ebs_elf *elf, ebs_disassembler **disassembler)
{
    unsigned machine = elf->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return ebs_error_failed("%s is neither x86 nor arm64 code", elf->path);
    ebs_disassembler made = {elf, ebs_capstone_load(), 0, machine == EM_AARCH64};
    if (!made.library)
        return ebs_error_failed("cannot load " EBS_CAPSTONE_LIBRARY
                                "; install capstone to see instructions");
    cs_mode mode = made.is_arm ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
    if (made.library->open(made.is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86, mode, &made.handle))
        return ebs_error_failed(EBS_CAPSTONE_LIBRARY " was built without the processor of %s",
                                elf->path);
    if (!made.is_arm)
        made.library->option(made.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    *disassembler = g_memdup2(&made, sizeof made);
    return NULL;
}

void ebs_disassembler_free(ebs_disassembler *disassembler)
{
    if (disassembler)
        disassembler->library->close(&disassembler->handle);
    g_free(disassembler);
}

static uint64_t branch_target(const cs_insn *instruction, bool is_arm)
{
    const char *pattern = is_arm ? "^(bl?|b\\...|[ct]bn?z)$" : "^(bnd )?(j|call|loop)";
    const char *operand = strrchr(instruction->op_str, is_arm ? '#' : ' ');
    operand = operand ? operand + 1 : instruction->op_str;
    char *end;
    uint64_t target = strtoull(operand, &end, 16);
    return g_str_has_prefix(operand, "0x") && !*end &&
                   g_regex_match_simple(pattern, instruction->mnemonic, 0, 0)
               ? target
               : 0;
}

size_t ebs_disassemble(ebs_disassembler *disassembler, uint64_t address, GString *text,
                       uint64_t *target)
{
    uint8_t code[LONGEST_INSTRUCTION];
    size_t size = ebs_elf_read_at(disassembler->elf, address, code, sizeof code);
    cs_insn *decoded;
    g_string_truncate(text, 0);
    *target = 0;
    if (!disassembler->library->disasm(disassembler->handle, code, size, address, 1, &decoded))
        return disassembler->is_arm && size >= 4 ? 4 : 0;
    g_string_printf(text, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
                    decoded->op_str);
    *target = branch_target(decoded, disassembler->is_arm);
    size = decoded->size;
    disassembler->library->free(decoded, 1);
    return size;
}
