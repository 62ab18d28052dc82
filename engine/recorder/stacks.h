/* From a sample to the ID of its stack. New frames and nodes go into the journal's batch; the
 * copied stack bytes go nowhere. */
#pragma once

#include "engine/recorder/address_space.h"
#include "engine/recorder/journal.h"
#include "pmu/decode.h"

typedef struct ebs_stacks_builder ebs_stacks_builder;

ebs_stacks_builder *ebs_stacks_new(ebs_journal *journal, ebs_code_files *files,
                                   const ebs_setup *setup);
void ebs_stacks_free(ebs_stacks_builder *stacks);

/* `leaf` is the instruction to blame, in the sampled function. `space` is NULL for a task whose
 * mappings are not known. */
uint32_t ebs_stacks_add_at(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample,
                           uint64_t leaf, ebs_address_space *space);

static inline uint32_t ebs_stacks_add(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample,
                                      ebs_address_space *space)
{
    return ebs_stacks_add_at(stacks, sample, sample->ip, space);
}

/* The ID of the frame at just this address, which may be the kernel's or the process's. */
uint32_t ebs_stacks_add_frame(ebs_stacks_builder *stacks, uint64_t address,
                              ebs_address_space *space);

uint32_t ebs_stacks_add_blocked(ebs_stacks_builder *stacks, const ebs_blocked_task *blocked,
                                ebs_address_space *space);

void ebs_stacks_map_kernel(ebs_stacks_builder *stacks, const ebs_mapping_report *report);

/* Whether the segment is full, now that the file has grown by `bytes` since it began. A segment's
 * usual numbers of frames and nodes are divided by `divisor`. */
bool ebs_stacks_fill_segment(const ebs_stacks_builder *stacks, uint32_t divisor, uint64_t bytes);

/* Numbers frames and stacks anew, after the batch's held stacks. */
void ebs_stacks_begin_segment(ebs_stacks_builder *stacks);

/* Since the last call. */
ebs_stack_demand ebs_stacks_take_demand(ebs_stacks_builder *stacks);
