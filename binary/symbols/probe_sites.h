/* The places in an ELF file where a uprobe can stand: functions' entries, and USDT sites. */
#pragma once

#include "binary/elf/elf_file.h"

typedef struct {
    char *name;         /* a function's, demangled and without a clone's suffix; "provider:name" */
    char *symbol;       /* as the file spells it */
    uint64_t offset;    /* of the instruction, in the file */
    uint64_t semaphore; /* the file offset of the counter that turns a USDT site on, or 0 */
    bool is_indirect;   /* a GNU IFUNC: this code only chooses the function, once */
} ebs_probe_site;

/* These three return arrays of ebs_probe_site, in which several sites may have one name. */

/* From the symbols of the file and of its debug file. */
GArray *ebs_function_sites(const ebs_elf *elf);

/* The function that starts at this address of the file's own tables; empty if none does. */
GArray *ebs_function_site_at(ebs_elf *elf, uint64_t address);

/* From the notes that <sys/sdt.h> leaves. */
GArray *ebs_usdt_sites(const ebs_elf *elf);
