/* The stack of a blocked thread. Without stopping it, /proc gives only two of its registers. */
#pragma once

#include "binary/unwind/unwind.h"

/* As ebs_unwind, from a stack pointer and a program counter in place of the input's registers. */
ebs_unwind_outcome ebs_unwind_blocked(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                                      uint64_t sp, uint64_t pc, ebs_unwound_frame *frames,
                                      size_t capacity);
