/* The stubs through which a file calls other files' functions. */
#pragma once

#include "binary/elf/elf_parts.h"

typedef struct {
    uint64_t start;
    uint64_t slot;   /* the GOT entry that it jumps through, or 0 */
    unsigned pushed; /* words on the stack above the return address, at the address asked about */
} ebs_plt_stub;

bool ebs_plt_find_stub(const ebs_elf *elf, uint64_t address, ebs_plt_stub *stub);

/* What fills a stub's slot: the symbol `name`, which the caller frees, or if that is NULL whatever
 * the function at `resolver` chooses. */
bool ebs_plt_find_target(const ebs_elf *elf, const ebs_plt_stub *stub, char **name,
                         uint64_t *resolver);
