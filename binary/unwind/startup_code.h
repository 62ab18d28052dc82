/* Every x86-64 program and library has a few start-up functions with no call-frame rules, and the C
 * library's signal trampoline has no size. They use few kinds of instruction. Knowing those saves
 * loading capstone, which takes 5 MiB. */
#pragma once

#include "binary/unwind/instruction.h"

/* False for any other instruction. */
bool ebs_decode_startup_code(const uint8_t *code, size_t size, uint64_t address,
                             ebs_instruction *instruction);
