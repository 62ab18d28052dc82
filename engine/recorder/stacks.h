/* From a sample to the ID of its stack. New frames and nodes go into the journal's batch; the
 * copied stack bytes go nowhere. */
#pragma once

#include "engine/recorder/address_space.h"
#include "engine/recorder/journal.h"
#include "pmu/record.h"

typedef struct ebs_stacks_builder ebs_stacks_builder;

ebs_stacks_builder *ebs_stacks_new(ebs_journal *journal, ebs_code_files *files, bool take_stacks);
void ebs_stacks_free(ebs_stacks_builder *stacks);

/* `space` is NULL for a task whose mappings are not known. */
uint32_t ebs_stacks_add(ebs_stacks_builder *stacks, const ebs_sample_parts *sample,
                        ebs_address_space *space);

/* How much copied stack the samples needed. */
typedef struct {
    uint64_t samples;
    uint64_t cut; /* for want of a larger copy */
    size_t most_used;
} ebs_stack_demand;

/* Since the last call. */
ebs_stack_demand ebs_stacks_take_demand(ebs_stacks_builder *stacks);
