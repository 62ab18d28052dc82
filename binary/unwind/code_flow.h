/* Follows the instructions of code that has no call-frame rules, as in musl and much assembly. */
#pragma once

#include "binary/unwind/rule.h"

/* The rule at `pc`, the next instruction to run, from what the function does to the stack on its
 * way to a return. It is EBS_RULE_INFERRED, EBS_RULE_ENTRY or EBS_RULE_NONE. */
ebs_rule ebs_rule_from_code(const ebs_elf *elf, const ebs_abi *abi, uint64_t pc, bool interrupted);

/* Where the function that begins at `start` ends: after the first return or jump that no branch
 * leads past, or where it cannot be followed, and at `limit` at the latest. */
uint64_t ebs_function_end_from_code(const ebs_elf *elf, uint64_t start, uint64_t limit);
