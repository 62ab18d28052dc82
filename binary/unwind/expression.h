/* Evaluates the DWARF expressions of call-frame rules. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/unwind/abi.h"

/* `cfa` is what DW_OP_call_frame_cfa gives. A closing DW_OP_stack_value is left to the caller. */
bool ebs_evaluate(const Dwarf_Op *operations, size_t count, const ebs_registers *registers,
                  uint64_t cfa, ebs_stack_copy *stack, uint64_t *result);
