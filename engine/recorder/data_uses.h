/* Puts into the result what a reader needs in order to name the data at an address: the mapping
 * that holds it, whose stack that is, and the variable. Nothing is written for data that is never
 * used. These do nothing unless the recording has data addresses. */
#pragma once

#include "engine/recorder/tasks.h"
#include "pmu/decode.h"

/* Call it in the segment in which the address is written. */
void ebs_note_data_use(ebs_task *task, uint64_t address);

/* Learns the task's stack from a sample's registers, if it has any. */
void ebs_note_stack(ebs_task *task, const ebs_setup *setup, const ebs_decoded_sample *sample);
