#include "engine/recorder/data_uses.h"

#include <sys/mman.h>

#include "base/units.h"
#include "binary/unwind/abi.h"

#define RELOAD_INTERVAL_NS (100 * EBS_MS)

/* A library that was unloaded leaves its code's mapping behind, but whatever takes the place of its
 * data is reported. */
static bool is_still_mapped(const ebs_address_space *space, const ebs_mapping *code,
                            const GElf_Phdr *segment)
{
    const ebs_data_range *range =
        ebs_data_map_find(space->data, code->code.bias + segment->p_vaddr + segment->p_filesz - 1);
    return !segment->p_filesz || !range || g_str_has_prefix(range->path, code->file->path);
}

static const GElf_Phdr *segment_at(const ebs_address_space *space, const ebs_mapping *code,
                                   uint64_t address)
{
    const ebs_elf *elf = code && code->code.rules ? code->file->elf : NULL;
    for (size_t i = 0; elf && i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD &&
            address - code->code.bias - segment->p_vaddr < segment->p_memsz)
            return is_still_mapped(space, code, segment) ? segment : NULL;
    }
    return NULL;
}

/* To the kernel, a file's .bss is anonymous memory. The headers of the code on either side tell. */
static ebs_data_range *find_in_files(ebs_address_space *space, uint64_t address)
{
    ebs_mapping *neighbours[2];
    ebs_address_space_neighbours(space, address, neighbours);
    for (size_t i = 0; i < G_N_ELEMENTS(neighbours); i++) {
        const ebs_mapping *code = neighbours[i];
        const GElf_Phdr *segment = segment_at(space, code, address);
        if (!segment)
            continue;
        ebs_journal *journal = space->journal;
        ebs_data_use use = {code->file, space->process,
                            ebs_journal_time(journal, journal->status.time_ns), address,
                            code->code.bias};
        g_array_append_val(journal->data_uses, use);
        ebs_data_range *range = ebs_data_map_find(space->data, address);
        uint64_t start = use.bias + segment->p_vaddr;
        if ((range && range->is_segment && range->bias == use.bias) ||
            start + segment->p_memsz < start)
            return range;
        return ebs_data_map_put(
            space->data,
            &(ebs_data_range){.start = start,
                              .end = start + segment->p_memsz,
                              .file_offset = segment->p_offset,
                              .path = code->file->path,
                              .protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0),
                              .is_segment = true,
                              .bias = use.bias,
                              .stack_of = EBS_NONE});
    }
    return NULL;
}

static void fill_gap(void *map, const ebs_mapping_report *report)
{
    if (!ebs_data_map_find(map, report->start) ||
        !ebs_data_map_find(map, report->start + report->length - 1))
        ebs_data_map_add(map, report);
}

/* The kernel does not report memory that mremap has moved, as realloc's large blocks are. */
static ebs_data_range *ask_machine(ebs_address_space *space, pid_t tid, uint64_t address)
{
    const ebs_machine *machine = space->files->machine;
    int64_t now = space->journal->status.time_ns;
    if (!machine->list_mappings || now < space->next_data_reload_ns)
        return NULL;
    space->next_data_reload_ns = now + RELOAD_INTERVAL_NS;
    machine->list_mappings(machine->context, tid, fill_gap, space->data);
    return ebs_data_map_find(space->data, address);
}

void ebs_note_data_use(ebs_task *task, uint64_t address)
{
    ebs_address_space *space = &task->process->space;
    if (!space->data || (int64_t)address <= 0)
        return;
    ebs_data_range *range =
        find_in_files(space, address) ?: ebs_data_map_find(space->data, address);
    if (!range)
        range = ask_machine(space, task->tid, address);
    if (!range || range->recorded)
        return;
    range->recorded = true;
    bool is_main_stack = g_str_equal(range->path, EBS_MAIN_STACK_PATH);
    ebs_address_space_record(space, (ebs_recorded_mapping){
                                        .kind = EBS_MAPPED,
                                        .other = is_main_stack ? space->process : range->stack_of,
                                        .protection = range->protection & ~(uint32_t)PROT_EXEC,
                                        .shared = range->shared,
                                        .start = range->start,
                                        .size = range->end - range->start,
                                        .offset = range->file_offset,
                                        .bias = range->bias,
                                        .path = range->path,
                                    });
}

void ebs_note_stack(ebs_task *task, const ebs_setup *setup, const ebs_decoded_sample *sample)
{
    ebs_data_map *map = task->process->space.data;
    if (!map || !sample->registers)
        return;
    const ebs_abi *abi = ebs_abi_find(setup->architecture, sample->is_32_bit);
    ebs_registers registers;
    ebs_registers_from_sample(abi, &registers, sample->registers, sample->register_mask);
    if (ebs_register_known(&registers, abi->sp) &&
        ebs_data_map_claim_stack(map, task->entry.id, registers.values[abi->sp]))
        task->stack_pointer = registers.values[abi->sp];
}
