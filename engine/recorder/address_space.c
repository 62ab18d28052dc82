#include "engine/recorder/address_space.h"

#include "base/each.h"
#include "base/search.h"

static void release(void *data)
{
    ((ebs_mapping *)data)->file->users--;
}

static void insert(ebs_address_space *space, guint index, const ebs_mapping *mapping)
{
    mapping->file->users++;
    mapping->file->idle_rounds = 0;
    g_array_insert_vals(space->mappings, index, mapping, 1);
}

void ebs_address_space_init(ebs_address_space *space, ebs_code_files *files, pid_t pid,
                            const ebs_address_space *parent)
{
    *space = (ebs_address_space){
        .files = files, .pid = pid, .mappings = g_array_new(FALSE, FALSE, sizeof(ebs_mapping))};
    g_array_set_clear_func(space->mappings, release);
    if (parent)
        EBS_EACH(ebs_mapping, mapping, parent->mappings)
            insert(space, space->mappings->len, mapping);
}

void ebs_address_space_empty(ebs_address_space *space)
{
    g_array_set_size(space->mappings, 0);
    if (space->jit)
        space->jit->users--;
    space->jit = NULL;
}

void ebs_address_space_clear(ebs_address_space *space)
{
    ebs_address_space_empty(space);
    g_array_unref(space->mappings);
}

static ebs_mapping *mapping_at(const ebs_address_space *space, guint index)
{
    return &g_array_index(space->mappings, ebs_mapping, index);
}

static guint first_ending_after(const ebs_address_space *space, uint64_t address)
{
    return (guint)EBS_COUNT_LEADING(i, space->mappings->len,
                                    mapping_at(space, i)->code.end <= address);
}

static void cut_start(ebs_mapping *mapping, uint64_t start)
{
    mapping->file_offset += start - mapping->code.start;
    mapping->code.start = start;
}

/* Returns the index at which a mapping of the cleared range belongs. */
static guint clear_range(ebs_address_space *space, uint64_t start, uint64_t end)
{
    guint index = first_ending_after(space, start);
    if (index < space->mappings->len && mapping_at(space, index)->code.start < start) {
        ebs_mapping rest = *mapping_at(space, index);
        mapping_at(space, index++)->code.end = start;
        cut_start(&rest, start);
        insert(space, index, &rest);
    }
    while (index < space->mappings->len && mapping_at(space, index)->code.end <= end)
        g_array_remove_index(space->mappings, index);
    if (index < space->mappings->len && mapping_at(space, index)->code.start < end)
        cut_start(mapping_at(space, index), end);
    return index;
}

void ebs_address_space_map_file(ebs_address_space *space, const ebs_mapping_report *report,
                                ebs_code_file *file)
{
    ebs_mapping mapping = {
        .code = {.start = report->start, .end = report->start + report->length},
        .file = file,
        .file_offset = report->file_offset,
    };
    if (mapping.code.end > mapping.code.start)
        insert(space, clear_range(space, mapping.code.start, mapping.code.end), &mapping);
}

void ebs_address_space_map(ebs_address_space *space, pid_t tid, const ebs_mapping_report *report)
{
    ebs_code_file *file = ebs_code_files_find(space->files, tid, report);
    if (!file && !space->jit) {
        space->jit = ebs_code_files_new_jit(space->files, space->pid);
        space->jit->users++;
    }
    ebs_address_space_map_file(space, report, file ? file : space->jit);
}

typedef struct {
    ebs_address_space *space;
    pid_t tid;
} loading;

static void map_reported(void *context, const ebs_mapping_report *report)
{
    const loading *load = context;
    ebs_address_space_map(load->space, load->tid, report);
}

void ebs_address_space_load(ebs_address_space *space, pid_t tid)
{
    const ebs_machine *machine = space->files->machine;
    if (machine->list_mappings)
        machine->list_mappings(machine->context, tid, map_reported, &(loading){space, tid});
}

/* Most mapped files never get a sample, so their headers are read only at the first. */
static void prepare(ebs_address_space *space, ebs_mapping *mapping)
{
    ebs_code_file *file = mapping->file;
    ebs_code *code = &mapping->code;
    mapping->prepared = true;
    if (file->kind == EBS_MODULE_JIT || file->kind == EBS_MODULE_KERNEL)
        return;
    if (!file->elf && (file->elf = ebs_code_file_read(file)))
        file->rules = ebs_frame_rules_new(file->elf);
    if (file->elf && ebs_elf_load_bias(file->elf, code->start, code->end - code->start,
                                       mapping->file_offset, &code->bias)) {
        code->rules = file->rules;
        return;
    }
    code->bias = code->start - mapping->file_offset;
    if (file->kind == EBS_MODULE_UNKNOWN)
        return;
    mapping->file = ebs_code_files_unreadable(space->files, file->path);
    mapping->file->users++;
    file->users--;
}

static bool holds(const ebs_address_space *space, guint index, uint64_t pc)
{
    return index < space->mappings->len && mapping_at(space, index)->code.start <= pc &&
           pc < mapping_at(space, index)->code.end;
}

const ebs_code *ebs_address_space_find(void *context, uint64_t pc)
{
    ebs_address_space *space = context;
    if (!holds(space, space->last_found, pc)) {
        space->last_found = first_ending_after(space, pc);
        if (!holds(space, space->last_found, pc))
            return NULL;
    }
    ebs_mapping *mapping = mapping_at(space, space->last_found);
    if (!mapping->prepared)
        prepare(space, mapping);
    return &mapping->code;
}
