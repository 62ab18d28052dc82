/* Capstone is loaded on demand: its tables take tens of thousands of relocations, which every
 * start of ebs would pay for if it were linked. */
#pragma once

#include <capstone.h>
#include <glib.h>

#define EBS_CAPSTONE_LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)

typedef struct {
    __typeof__(&cs_open) open;
    __typeof__(&cs_close) close;
    __typeof__(&cs_option) option;
    __typeof__(&cs_malloc) malloc;
    __typeof__(&cs_free) free;
    __typeof__(&cs_disasm) disasm;
    __typeof__(&cs_disasm_iter) disasm_iter;
    __typeof__(&cs_regs_access) regs_access;
} ebs_capstone;

/* NULL if the library is not installed. Safe on any thread. */
const ebs_capstone *ebs_capstone_load(void);
