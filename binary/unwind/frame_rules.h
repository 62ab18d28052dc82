/* How to get from a frame to its caller, at one address of one file. */
#pragma once

#include "binary/unwind/frame_table.h"
#include "binary/unwind/machine.h"
#include "binary/unwind/unwind.h"

struct ebs_frame_rules {
    const ebs_elf *elf;
    ebs_frame_table *table;
    uint32_t id; /* never used twice, so that a cache may outlive the rules */
    bool is_go;
    unsigned evaluations;
    struct ebs_known_row *known_rows; /* by fingerprint, once the file has proved busy */
};

typedef enum {
    EBS_RULE_NONE,    /* there is none; only a frame pointer can help */
    EBS_RULE_OFFSETS, /* the fields of ebs_rule say it all */
    EBS_RULE_GENERAL, /* takes ebs_frame_rules_step */
    EBS_RULE_SIGNAL,  /* the kernel's signal frame lies at the stack pointer */
    EBS_RULE_ENTRY,   /* has no caller */
} ebs_rule_kind;

typedef struct {
    int32_t cfa_offset; /* the CFA is the caller's stack pointer */
    uint8_t cfa_register;
    uint8_t kind;
    /* For each of ebs_preserved: where it is saved, in words from the CFA; 0 if it is unchanged. */
    int16_t saved[EBS_PRESERVED];
} ebs_rule;

/* `interrupted` is false for a caller, whose `address` is its return address less 1. `extent` gets
 * the addresses that have the same rule, interrupted or not; it may be empty. */
ebs_rule ebs_frame_rules_at(ebs_frame_rules *rules, uint64_t address, bool interrupted,
                            ebs_extent *extent);

/* Replaces `registers` by the caller's. `interrupted` tells whether this was a signal frame. */
bool ebs_frame_rules_step(ebs_frame_rules *rules, uint64_t address, ebs_registers *registers,
                          ebs_stack_copy *stack, bool *interrupted);

typedef enum {
    EBS_RETURN_IMPOSSIBLE,
    EBS_RETURN_POSSIBLE,
    EBS_RETURN_FROM_RULES, /* the call names a function that has rules */
} ebs_return_kind;

/* Whether anything could return to `address`. */
ebs_return_kind ebs_frame_rules_check_return(ebs_frame_rules *rules, uint64_t address);
