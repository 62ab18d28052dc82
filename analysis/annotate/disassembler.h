/* Machine code as text, for x86 and arm64 whatever this machine is. */
#pragma once

#include "binary/elf/elf_file.h"

typedef struct ebs_disassembler ebs_disassembler;

ebs_error *ebs_disassembler_new(const ebs_elf *elf, ebs_disassembler **disassembler);
void ebs_disassembler_free(ebs_disassembler *disassembler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_disassembler, ebs_disassembler_free)

/* Sets `text` and returns the instruction's size. For one that is not understood, `text` is empty,
 * and the size is 0 if that is not known either. `target` gets where it jumps or calls to, or 0. */
size_t ebs_disassemble(ebs_disassembler *disassembler, uint64_t address, GString *text,
                       uint64_t *target);
