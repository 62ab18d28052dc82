/* How to get from a frame to its caller, at one address of one file. */
#pragma once

#include "binary/elf/go_table.h"
#include "binary/unwind/frame_table.h"
#include "binary/unwind/rule.h"

struct ebs_frame_rules {
    const ebs_elf *elf;
    const ebs_abi *abi; /* NULL if ebs cannot unwind its code */
    ebs_frame_table *table;
    uint32_t id;      /* never used twice, so that a cache may outlive the rules */
    ebs_go_table *go; /* NULL unless it is a Go program */
    unsigned evaluations;
    struct ebs_known_row *known_rows; /* by fingerprint, once the file has proved busy */
};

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
