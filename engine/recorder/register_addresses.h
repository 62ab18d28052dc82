/* Data addresses for events that have none of their own, from their samples' registers. */
#pragma once

#include "engine/recorder/address_space.h"
#include "pmu/decode.h"
#include "result/fields.h"

/* Fills in EBS_REGISTER_FIELDS, if the sample's last instruction is known to have touched memory.
 * Returns the address of that instruction, which is then the one to blame; else the sample's own.
 */
uint64_t ebs_take_register_address(ebs_sample_fields *fields, const ebs_decoded_sample *sample,
                                   ebs_address_space *space);
