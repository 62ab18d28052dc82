/* From what the kernel put in a sample to the fields that a result keeps of it. */
#pragma once

#include "engine/recorder/stacks.h"
#include "result/fields.h"

/* The fields that the kernel's samples of such an event carry. */
ebs_field_set ebs_fields_from_kernel(const struct perf_event_attr *attr);

/* Fills in those of the event's fields that the sample has. `branches` is room for
 * EBS_MAX_BRANCHES, and `space` is NULL for a task whose mappings are not known. */
void ebs_fields_take(ebs_sample_fields *fields, ebs_branch *branches,
                     const ebs_recorded_event *event, const ebs_decoded_sample *sample,
                     ebs_stacks_builder *stacks, ebs_address_space *space);
