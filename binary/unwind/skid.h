/* Stacks of precise samples. With PEBS or IBS a sample's address is that of the event, but its call
 * chain and its copy of the stack are those of the interrupt, some instructions later. Its other
 * registers are from either moment, depending on the processor and the kernel. */
#pragma once

#include "binary/unwind/unwind.h"

/* As ebs_unwind, for a user-mode sample whose chain does not begin at `event_pc`. The first frame
 * is the event's. It gets callers only where the code shows how it relates to the interrupt's. */
ebs_unwind_outcome ebs_unwind_after_skid(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                                         uint64_t event_pc, ebs_unwound_frame *frames,
                                         size_t capacity);
