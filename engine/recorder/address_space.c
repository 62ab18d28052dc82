#include "engine/recorder/address_space.h"

#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_PRUNING = 16384 /* mappings */
};

/* Mappings do not overlap, so one may shrink without leaving its place in this order. */
static int compare_ends(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    uint64_t a = ((const ebs_mapping *)left)->code.end, b = ((const ebs_mapping *)right)->code.end;
    return (a > b) - (a < b);
}

static void free_mapping(void *mapping)
{
    ((ebs_mapping *)mapping)->file->users--;
    g_free(mapping);
}

static ebs_mapping *insert(ebs_address_space *space, const ebs_mapping *model)
{
    ebs_mapping *mapping = g_memdup2(model, sizeof *model);
    mapping->file->users++;
    mapping->file->idle_rounds = 0;
    g_tree_insert(space->mappings, mapping, NULL);
    return mapping;
}

static void remove_mapping(ebs_address_space *space, ebs_mapping *mapping)
{
    memset(space->recent, 0, sizeof space->recent);
    g_tree_remove(space->mappings, mapping);
}

static ebs_mapping *first_ending_after(const ebs_address_space *space, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(space->mappings, &(ebs_mapping){.code.end = address});
    return node ? g_tree_node_key(node) : NULL;
}

static ebs_code_file *jit_of(ebs_address_space *space, const ebs_code_file *parent)
{
    if (!space->jit) {
        space->jit = ebs_code_files_new_jit(space->files, space->pid, parent);
        space->jit->users++;
    }
    return space->jit;
}

/* From a fork on, each process fills its copy of the JIT's memory for itself. */
static gboolean inherit_mapping(void *mapping, void *unused G_GNUC_UNUSED, void *child)
{
    ebs_mapping copy = *(ebs_mapping *)mapping;
    copy.recorded = false;
    if (copy.file->kind == EBS_MODULE_JIT)
        copy.file = jit_of(child, copy.file);
    insert(child, &copy);
    return FALSE;
}

void ebs_address_space_init(ebs_address_space *space, const ebs_address_space *parent)
{
    space->runtime =
        parent && parent->runtime ? ebs_runtime_fork(parent->runtime, space->pid) : NULL;
    space->mappings = g_tree_new_full(compare_ends, NULL, free_mapping, NULL);
    space->prune_at = parent ? parent->prune_at : FIRST_PRUNING;
    space->serial = parent ? parent->serial : 0;
    if (space->follows_data)
        space->data = ebs_data_map_new(parent ? parent->data : NULL);
    if (parent)
        g_tree_foreach(parent->mappings, inherit_mapping, space);
}

void ebs_address_space_clear(ebs_address_space *space)
{
    ebs_runtime_free(space->runtime);
    g_tree_unref(space->mappings);
    ebs_data_map_free(space->data);
    if (space->jit)
        space->jit->users--;
}

void ebs_address_space_record(ebs_address_space *space, ebs_recorded_mapping change)
{
    change.time_ns = ebs_journal_time(space->journal, space->journal->status.time_ns);
    change.process = space->process;
    if (change.path)
        change.path = g_string_chunk_insert_const(space->journal->batch->strings, change.path);
    g_array_append_val(space->journal->batch->mappings, change);
    space->any_recorded = change.kind == EBS_MAPPED;
}

void ebs_address_space_empty(ebs_address_space *space)
{
    if (space->any_recorded)
        ebs_address_space_record(
            space, (ebs_recorded_mapping){.kind = EBS_SPACE_EMPTIED, .other = EBS_NONE});
    ebs_address_space_clear(space);
    *space = (ebs_address_space){.files = space->files,
                                 .journal = space->journal,
                                 .pid = space->pid,
                                 .process = space->process,
                                 .follows_data = space->follows_data};
    ebs_address_space_init(space, NULL);
}

static void clear_range(ebs_address_space *space, uint64_t start, uint64_t end)
{
    for (ebs_mapping *old; (old = first_ending_after(space, start)) && old->code.start < end;) {
        ebs_mapping before = *old;
        before.code.end = start;
        if (old->code.end <= end) {
            remove_mapping(space, old);
        } else {
            old->file_offset += end - old->code.start;
            old->code.start = end;
        }
        if (before.code.start < start)
            insert(space, &before);
    }
}

void ebs_address_space_map_file(ebs_address_space *space, const ebs_mapping_report *report,
                                ebs_code_file *file)
{
    ebs_mapping mapping = {
        .code = {.start = report->start, .end = report->start + report->length},
        .file = file,
        .file_offset = report->file_offset,
        .serial = ++space->serial,
    };
    if (mapping.code.end <= mapping.code.start)
        return;
    clear_range(space, mapping.code.start, mapping.code.end);
    insert(space, &mapping);
}

static void renew_overlapping(void *context, const ebs_mapping_report *report)
{
    ebs_address_space *space = context;
    for (ebs_mapping *mapping = first_ending_after(space, report->start);
         !report->is_data && mapping && mapping->code.start < report->start + report->length;
         mapping = first_ending_after(space, mapping->code.end))
        mapping->serial = UINT64_MAX;
}

/* The kernel reports no unmapping, so a program that maps code at ever new addresses would grow
 * the space without end. This drops the mappings that the machine no longer has, but not the newer
 * half: the machine is ahead of the records, and those may still have samples to come. */
static void prune(ebs_address_space *space, pid_t tid)
{
    const ebs_machine *machine = space->files->machine;
    if (machine->list_mappings)
        machine->list_mappings(machine->context, tid, renew_overlapping, space);
    g_autoptr(GPtrArray) stale = g_ptr_array_new();
    bool answered = false;
    for (GTreeNode *node = g_tree_node_first(space->mappings); node;
         node = g_tree_node_next(node)) {
        ebs_mapping *mapping = g_tree_node_key(node);
        answered |= mapping->serial == UINT64_MAX;
        mapping->serial = MIN(mapping->serial, space->serial);
        if (mapping->serial + FIRST_PRUNING / 2 < space->serial)
            g_ptr_array_add(stale, mapping);
    }
    for (guint i = 0; answered && i < stale->len; i++)
        remove_mapping(space, stale->pdata[i]);
    space->prune_at = MAX(FIRST_PRUNING, g_tree_nnodes(space->mappings) / 2 * 3);
}

typedef struct {
    const ebs_mapping *old;
    uint64_t address;
    bool found;
} file_search;

static void look_for_file(void *context, const ebs_mapping_report *report)
{
    file_search *search = context;
    search->found |=
        !report->is_data && search->address - report->start < report->length &&
        g_str_has_prefix(report->path, search->old->file->path) &&
        report->start - report->file_offset == search->old->code.start - search->old->file_offset;
}

/* Memory that replaces a file's code is either a copy of it, on huge pages, or something new where
 * a library was unloaded. The machine knows, since a copy lies among the rest of the file. */
static bool is_moved_code(const ebs_address_space *space, pid_t tid,
                          const ebs_mapping_report *report)
{
    const ebs_machine *machine = space->files->machine;
    const ebs_mapping *old = first_ending_after(space, report->start);
    if (!old || old->code.start >= report->start + report->length ||
        old->file->kind != EBS_MODULE_ELF || !machine->list_mappings)
        return false;
    file_search search = {old, MAX(old->code.start, report->start), false};
    machine->list_mappings(machine->context, tid, look_for_file, &search);
    return search.found;
}

static void look_for_runtime(ebs_address_space *space, ebs_code_file *file,
                             const ebs_mapping_report *report)
{
    if (!space->files->runtimes || space->runtime || !ebs_runtime_may_be_in(file->path))
        return;
    g_autoptr(ebs_elf) elf = ebs_code_file_read(file);
    ebs_runtime_image image = {file->path, elf, report->start,
                               .end = report->start + report->length};
    if (elf &&
        ebs_elf_load_bias(elf, report->start, report->length, report->file_offset, &image.bias))
        space->runtime = ebs_runtime_open(space->files->runtimes, space->pid, &image);
}

void ebs_address_space_map(ebs_address_space *space, pid_t tid, const ebs_mapping_report *report)
{
    if (space->data)
        ebs_data_map_add(space->data, report);
    if (report->is_data)
        return;
    if (ebs_is_jitdump(report->path)) {
        ebs_code_file_add_jitdump(jit_of(space, NULL), tid, report);
        return;
    }
    ebs_code_file *file = ebs_code_files_find(space->files, tid, report);
    if ((!file || file->kind == EBS_MODULE_UNKNOWN) && is_moved_code(space, tid, report))
        return;
    ebs_address_space_map_file(space, report, file ? file : jit_of(space, NULL));
    if (file)
        look_for_runtime(space, file, report);
    if (g_tree_nnodes(space->mappings) >= space->prune_at)
        prune(space, tid);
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
    ebs_code_file *opened = ebs_code_files_open_postponed(space->files, file);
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
    mapping->file = opened != file ? opened : ebs_code_files_unreadable(space->files, file->path);
    mapping->file->users++;
    file->users--;
}

static void record_mapping(ebs_address_space *space, ebs_mapping *mapping)
{
    mapping->recorded = true;
    if (!space->journal)
        return;
    ebs_address_space_record(space, (ebs_recorded_mapping){
                                        .other = EBS_NONE,
                                        .kind = EBS_MAPPED,
                                        .protection = PROT_READ | PROT_EXEC,
                                        .start = mapping->code.start,
                                        .size = mapping->code.end - mapping->code.start,
                                        .offset = mapping->file_offset,
                                        .bias = mapping->code.bias,
                                        .path = mapping->file->path,
                                    });
}

static bool holds(const ebs_mapping *mapping, uint64_t pc)
{
    return mapping && mapping->code.start <= pc && pc < mapping->code.end;
}

const ebs_code *ebs_address_space_find(void *context, uint64_t pc)
{
    ebs_address_space *space = context;
    for (size_t i = 0; i < EBS_RECENT_MAPPINGS; i++)
        if (holds(space->recent[i], pc))
            return &space->recent[i]->code;
    ebs_mapping *mapping = first_ending_after(space, pc);
    if (!holds(mapping, pc))
        return NULL;
    if (!mapping->prepared)
        prepare(space, mapping);
    if (!mapping->recorded)
        record_mapping(space, mapping);
    space->recent[space->next_recent++ % EBS_RECENT_MAPPINGS] = mapping;
    return &mapping->code;
}

void ebs_address_space_neighbours(ebs_address_space *space, uint64_t address,
                                  ebs_mapping *neighbours[2])
{
    GTreeNode *above = g_tree_upper_bound(space->mappings, &(ebs_mapping){.code.end = address});
    GTreeNode *nodes[] = {above ? g_tree_node_previous(above) : g_tree_node_last(space->mappings),
                          above};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        neighbours[i] = nodes[i] ? g_tree_node_key(nodes[i]) : NULL;
        if (neighbours[i] && !neighbours[i]->prepared)
            prepare(space, neighbours[i]);
    }
}
