/* How to get from a frame to its caller, in few enough bytes to cache. */
#pragma once

#include "binary/unwind/abi.h"

typedef enum {
    EBS_RULE_NONE,     /* there is none; only a frame pointer can help */
    EBS_RULE_OFFSETS,  /* the fields of ebs_rule say it all */
    EBS_RULE_INFERRED, /* the same, but read from the function's code, so to be checked */
    EBS_RULE_GENERAL,  /* takes ebs_frame_rules_step */
    EBS_RULE_SIGNAL,   /* the kernel saved the registers `cfa_offset` above the stack pointer */
    EBS_RULE_ENTRY,    /* has no caller */
} ebs_rule_kind;

typedef struct {
    int32_t cfa_offset; /* the CFA is the caller's stack pointer */
    uint8_t cfa_register;
    uint8_t kind;
    /* Where the return address and the frame pointer are saved, in words from the CFA. */
    int16_t saved_ra;
    int16_t saved_fp;
    /* The same for the ABI's other preserved registers, in words from `saved_ra`. In all of these,
     * 0 means that the register is unchanged. */
    int8_t saved[EBS_MAX_PRESERVED];
} ebs_rule;

/* Notes that a preserved register is saved `offset` bytes from the CFA. The return address must
 * come first. False if the rule cannot hold that. */
static inline bool ebs_rule_save(ebs_rule *rule, const ebs_abi *abi, int number, int64_t offset)
{
    int16_t words = (int16_t)(offset / abi->word_size);
    if (!words || (int64_t)words * abi->word_size != offset)
        return false;
    if (number == abi->ra || number == abi->fp) {
        *(number == abi->ra ? &rule->saved_ra : &rule->saved_fp) = words;
        return true;
    }
    const uint8_t *listed = memchr(abi->preserved, number, abi->preserved_count);
    int distance = words - rule->saved_ra;
    rule->saved[listed - abi->preserved] = (int8_t)distance;
    return distance && distance == (int8_t)distance;
}

/* The registers that a rule may name, for `index` up to abi->preserved_count + 1. */
static inline int ebs_rule_register(const ebs_abi *abi, unsigned index)
{
    return index == 0 ? abi->ra : index == 1 ? abi->fp : abi->preserved[index - 2];
}
