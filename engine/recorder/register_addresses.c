#include "engine/recorder/register_addresses.h"

#include "binary/access/accesses.h"

uint64_t ebs_take_register_address(ebs_sample_fields *fields, const ebs_decoded_sample *sample,
                                   ebs_address_space *space)
{
    if (!space || sample->mode != PERF_RECORD_MISC_USER || !sample->registers || sample->is_32_bit)
        return sample->ip;
    const ebs_mapping *mapping = (const ebs_mapping *)ebs_address_space_find(space, sample->ip);
    const ebs_abi *abi = mapping && mapping->code.rules ? ebs_abi_of_elf(mapping->file->elf) : NULL;
    if (!abi)
        return sample->ip;
    ebs_code_file *file = mapping->file;
    if (!file->accesses)
        file->accesses = ebs_accesses_new(file->elf);
    ebs_registers registers = {0};
    ebs_registers_from_sample(abi, &registers, sample->registers, sample->register_mask);
    ebs_access access;
    if (registers.pc != sample->ip ||
        !ebs_accesses_last(file->accesses, &registers, mapping->code.bias, &access))
        return sample->ip;
    fields->present |= EBS_REGISTER_FIELDS;
    fields->data_address = access.address;
    fields->address_source = EBS_ADDRESS_FROM_REGISTERS;
    fields->access = (access.loads ? EBS_ACCESS_LOAD : 0) | (access.stores ? EBS_ACCESS_STORE : 0) |
                     (access.atomic ? EBS_ACCESS_LOCKED : 0);
    fields->access_size = access.size;
    return access.pc;
}
