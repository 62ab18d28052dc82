/* The data that a thread touched just before it was interrupted, from its registers and its code.
 *
 * A timer's interrupt lands just after the instruction that kept the processor waiting, so that
 * instruction's operand tells which data was slow. The answer is certain or there is none: as where
 * the instruction overwrote a register that it had used, or where a jump may have led to the
 * interrupted place, so that another instruction ran last. */
#pragma once

#include "binary/unwind/abi.h"

typedef struct {
    uint64_t pc; /* of the instruction; like `address`, at run time */
    uint64_t address;
    unsigned size;
    bool loads;
    bool stores;
    bool atomic;
} ebs_access;

/* One file's accesses. Each function is decoded once, when it is first asked about. */
typedef struct ebs_accesses ebs_accesses;

/* Borrows `elf`. */
ebs_accesses *ebs_accesses_new(const ebs_elf *elf);
void ebs_accesses_free(ebs_accesses *accesses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_accesses, ebs_accesses_free)

/* `bias` is what the file's addresses were moved by. Knows x86-64 and arm64, and only functions
 * that have call-frame rules, since those say where instructions begin. */
bool ebs_accesses_last(ebs_accesses *accesses, const ebs_registers *registers, uint64_t bias,
                       ebs_access *access);
