#include "export/perf/mappings.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/each.h"
#include "binary/elf/elf_parts.h"
#include "result/addresses.h"

#define PERF_KERNEL_PATH "[kernel.kallsyms]"
#define PAGE UINT64_C(4096)
/* Where a result has no mappings, each movable binary gets its own stretch of addresses. */
#define FIRST_MADE_UP_BASE (UINT64_C(1) << 44)
#define MADE_UP_SPAN (UINT64_C(1) << 32)

/* A mapping that has been written. The time tells it from an earlier one in the same place. */
typedef struct {
    int64_t pid;
    int64_t time_ns;
    uint64_t start;
    uint64_t size;
} mapping_key;

struct ebs_perf_mappings {
    ebs_perf_writer *writer;
    ebs_locator *locator;
    GHashTable *build_ids;
    GHashTable *written; /* of mapping_key */
    GHashTable *made_up; /* by module ID, an array of ebs_recorded_mapping */
};

static guint hash_key(const void *pointer)
{
    const mapping_key *key = pointer;
    return (guint)(key->start / PAGE) * 31 + (guint)key->pid;
}

static gboolean same_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(mapping_key)) == 0;
}

ebs_perf_mappings *ebs_perf_mappings_new(ebs_perf_writer *writer, ebs_locator *locator,
                                         GHashTable *build_ids)
{
    ebs_perf_mappings mappings = {
        .writer = writer,
        .locator = locator,
        .build_ids = build_ids,
        .written = g_hash_table_new_full(hash_key, same_key, g_free, NULL),
        .made_up = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    return g_memdup2(&mappings, sizeof mappings);
}

void ebs_perf_mappings_free(ebs_perf_mappings *mappings)
{
    g_hash_table_unref(mappings->written);
    g_hash_table_unref(mappings->made_up);
    g_free(mappings);
}

static bool is_new(ebs_perf_mappings *mappings, int32_t pid, const ebs_recorded_mapping *mapping)
{
    mapping_key key = {pid, mapping->time_ns, mapping->start, mapping->size};
    return !g_hash_table_contains(mappings->written, &key) &&
           g_hash_table_add(mappings->written, g_memdup2(&key, sizeof key));
}

static void write_mapping(ebs_perf_writer *writer, const ebs_perf_origin *origin,
                          const ebs_recorded_mapping *mapping, const char *path)
{
    bool in_kernel = origin->pid == EBS_PERF_HOST_PID;
    uint16_t data = mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA;
    ebs_perf_begin_record(writer, in_kernel ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2,
                          in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER | data);
    ebs_perf_add32(writer, (uint32_t)origin->pid);
    ebs_perf_add32(writer, (uint32_t)origin->tid);
    ebs_perf_add64(writer, mapping->start);
    ebs_perf_add64(writer, mapping->size);
    ebs_perf_add64(writer, mapping->offset);
    if (!in_kernel) {
        const uint64_t device_and_inode[3] = {0};
        ebs_perf_add(writer, device_and_inode, sizeof device_and_inode);
        ebs_perf_add32(writer, mapping->protection);
        ebs_perf_add32(writer, mapping->shared ? MAP_SHARED : MAP_PRIVATE);
    }
    ebs_perf_add_padded(writer, path, PATH_MAX - 1, sizeof(uint64_t));
    ebs_perf_end_record(writer, origin);
}

/* perf has one build ID for each path, and gives no names from a file that has another. So it gets
 * none for a path under which several builds ran. */
static void note_build_id(ebs_perf_mappings *mappings, const char *path, const char *build_id)
{
    const char *known = g_hash_table_lookup(mappings->build_ids, path);
    if (!known || !g_str_equal(known, build_id))
        g_hash_table_insert(mappings->build_ids, g_strdup(path), g_strdup(known ? "" : build_id));
}

/* The kernel lies elsewhere after each boot. perf corrects for that from one symbol's recorded
 * address, which any function will do for if no other has its name. */
static const ebs_function *find_kernel_anchor(const ebs_result *result)
{
    static const char *const unique[] = {
        "do_syscall_64", "el0t_64_sync_handler", "handle_mm_fault", "schedule",
        "do_exit",       "cpu_startup_entry",    "vfs_read",        NULL};
    EBS_EACH(const ebs_function, function, result->functions)
        if (ebs_result_module(result, function->module)->kind == EBS_MODULE_KERNEL &&
            function->named && g_strv_contains(unique, function->name))
            return function;
    return NULL;
}

static void map_kernel(ebs_perf_mappings *mappings, const ebs_perf_sample *at, uint32_t frame,
                       const ebs_module *module)
{
    const ebs_recorded_mapping *recorded =
        ebs_result_mapping_of(at->result, EBS_NONE, at->sample->time_ns, frame);
    bool is_32_bit = ebs_result_frame(at->result, frame)->address <= UINT32_MAX;
    uint64_t start = is_32_bit ? UINT64_C(1) << 31 : UINT64_C(0xffff) << 48;
    ebs_recorded_mapping mapping = {.start = start, .size = is_32_bit ? start : UINT64_MAX - start};
    if (recorded)
        mapping = (ebs_recorded_mapping){
            .start = recorded->start, .size = recorded->size, .offset = recorded->offset};
    if (!is_new(mappings, EBS_PERF_HOST_PID, &mapping))
        return;
    bool is_image = g_str_equal(module->path, "[kernel]");
    ebs_perf_origin origin = at->origin;
    origin.pid = EBS_PERF_HOST_PID;
    origin.tid = 0;
    note_build_id(mappings, is_image ? PERF_KERNEL_PATH : module->path, module->build_id);
    if (recorded && !is_image) {
        write_mapping(mappings->writer, &origin, &mapping, module->path);
        return;
    }
    const ebs_function *anchor = find_kernel_anchor(at->result);
    g_autofree char *path = g_strconcat(PERF_KERNEL_PATH, anchor ? anchor->name : "_text", NULL);
    mapping.offset = anchor ? anchor->start : mapping.offset;
    write_mapping(mappings->writer, &origin, &mapping, path);
}

/* As a loader would map the file's code. If the file is gone, addresses stand for offsets. */
static GArray *make_up_mappings(const ebs_elf *elf, uint64_t base)
{
    GArray *made = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_mapping));
    ebs_recorded_mapping mapping = {.protection = PROT_READ | PROT_EXEC,
                                    .start = base,
                                    .size = MADE_UP_SPAN,
                                    .bias = elf && elf->header.e_type == ET_EXEC ? 0 : base};
    if (!elf)
        return g_array_append_val(made, mapping);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t lead = segment->p_vaddr % PAGE;
        mapping.start = mapping.bias + segment->p_vaddr - lead;
        mapping.size = (lead + segment->p_memsz + PAGE - 1) / PAGE * PAGE;
        mapping.offset = segment->p_offset - lead;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            g_array_append_val(made, mapping);
    }
    return made;
}

/* For a result that has none of its own, as those of format 1. Its size is 0 if there is none. */
static ebs_recorded_mapping made_up_mapping(ebs_perf_mappings *mappings, const ebs_result *result,
                                            const ebs_frame *frame)
{
    const ebs_function *function = ebs_result_function(result, frame->function);
    const ebs_module *module = ebs_result_module(result, function->module);
    if (module->kind == EBS_MODULE_JIT)
        return (ebs_recorded_mapping){.protection = PROT_READ | PROT_EXEC,
                                      .start = frame->address / PAGE * PAGE,
                                      .size = PAGE};
    void *key = GUINT_TO_POINTER(function->module);
    GArray *made = g_hash_table_lookup(mappings->made_up, key);
    if (!made) {
        made = make_up_mappings(ebs_locator_code(mappings->locator, module, function).elf,
                                FIRST_MADE_UP_BASE + function->module * MADE_UP_SPAN);
        g_hash_table_insert(mappings->made_up, key, made);
    }
    EBS_EACH(const ebs_recorded_mapping, mapping, made)
        if (frame->address + mapping->bias - mapping->start < mapping->size)
            return *mapping;
    return (ebs_recorded_mapping){0};
}

static uint32_t process_of(const ebs_perf_sample *at)
{
    return ebs_result_thread(at->result, at->sample->thread)->process;
}

ebs_perf_address ebs_perf_map_frame(ebs_perf_mappings *mappings, const ebs_perf_sample *at,
                                    uint32_t frame_id)
{
    const ebs_result *result = at->result;
    const ebs_frame *frame = ebs_result_frame(result, frame_id);
    const ebs_module *module =
        ebs_result_module(result, ebs_result_function(result, frame->function)->module);
    bool is_known = !g_str_equal(module->path, "[unknown]");
    if (module->kind == EBS_MODULE_KERNEL) {
        if (is_known)
            map_kernel(mappings, at, frame_id, module);
        return (ebs_perf_address){frame->address, true};
    }
    if (!is_known)
        return (ebs_perf_address){0};
    const ebs_recorded_mapping *recorded =
        ebs_result_mapping_of(result, process_of(at), at->sample->time_ns, frame_id);
    ebs_recorded_mapping mapping = recorded ? *recorded : made_up_mapping(mappings, result, frame);
    if (mapping.size && is_new(mappings, at->origin.pid, &mapping)) {
        const char *path = module->kind == EBS_MODULE_JIT ? "//anon" : module->path;
        write_mapping(mappings->writer, &at->origin, &mapping, path);
        note_build_id(mappings, path, module->build_id);
    }
    return (ebs_perf_address){frame->address + mapping.bias, false};
}

void ebs_perf_map_data(ebs_perf_mappings *mappings, const ebs_perf_sample *at, uint64_t address)
{
    const ebs_recorded_mapping *mapping =
        ebs_result_mapping_at(at->result, process_of(at), at->sample->time_ns, address);
    if (mapping && !(mapping->protection & PROT_EXEC) && is_new(mappings, at->origin.pid, mapping))
        write_mapping(mappings->writer, &at->origin, mapping, mapping->path);
}
