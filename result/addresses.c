/* A segment's mappings and variables, in the tables chunks. */
#include "result/addresses.h"

#include "base/each.h"
#include "base/search.h"
#include "result/address_log.h"
#include "result/tables.h"

enum {
    PAGE_BITS = 12,
    PROTECTION_MASK = 7,
    IS_SHARED = 1 << 3
};

/* Whole pages make short numbers, and anything else still comes back. */
static void put_pages(ebs_column *column, uint64_t bytes)
{
    uint64_t value = ebs_zigzag((int64_t)bytes >> PAGE_BITS);
    uint64_t rest = bytes % (1 << PAGE_BITS);
    ebs_put(column, value << 1 | (rest != 0));
    if (rest)
        ebs_put(column, rest);
}

static uint64_t get_pages(ebs_cursor *cursor)
{
    uint64_t value = ebs_get(cursor);
    return (uint64_t)ebs_unzigzag(value >> 1) << PAGE_BITS | (value & 1 ? ebs_get(cursor) : 0);
}

static void put_path(GHashTable *paths, const char *path, ebs_column *columns)
{
    unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(paths, path));
    ebs_put(&columns[EBS_COLUMN_MAPPINGS], known);
    if (known)
        return;
    ebs_put_text(&columns[EBS_COLUMN_MAPPING_PATHS], path);
    g_hash_table_insert(paths, g_strdup(path), GUINT_TO_POINTER(g_hash_table_size(paths) + 1));
}

void ebs_addresses_encode(GHashTable *paths, const ebs_batch *batch, const ebs_id_shift *shift,
                          ebs_column *columns)
{
    ebs_column *column = &columns[EBS_COLUMN_MAPPINGS];
    int64_t ticks = 0;
    uint64_t start = 0;
    uint32_t process = 0;
    /* What differs from one run of a program to the next goes in columns of its own. */
    EBS_EACH(const ebs_recorded_mapping, mapping, batch->mappings) {
        ebs_put_signed(&columns[EBS_COLUMN_MAPPING_TIMES],
                       MAX(mapping->time_ns, 0) / EBS_TICK - ticks);
        ticks = MAX(mapping->time_ns, 0) / EBS_TICK;
        ebs_put_signed(&columns[EBS_COLUMN_MAPPING_PROCESSES],
                       (int32_t)(mapping->process - process));
        process = mapping->process;
        ebs_put(column, mapping->kind);
        ebs_put_id(column, mapping->kind == EBS_SPACE_EMPTIED ? EBS_NONE : mapping->other);
        if (mapping->kind != EBS_MAPPED)
            continue;
        ebs_put(column,
                (mapping->protection & PROTECTION_MASK) | (mapping->shared ? IS_SHARED : 0));
        put_path(paths, mapping->path ? mapping->path : "", columns);
        put_pages(column, mapping->size);
        put_pages(column, mapping->offset);
        /* Most files have an address at each offset that is the offset itself. */
        ebs_put(column, mapping->bias != 0);
        if (mapping->bias)
            put_pages(column, mapping->start - mapping->bias - mapping->offset);
        put_pages(&columns[EBS_COLUMN_MAPPING_STARTS], mapping->start - start);
        start = mapping->start;
    }
    column = &columns[EBS_COLUMN_VARIABLES];
    EBS_EACH(const ebs_variable, variable, batch->variables) {
        ebs_put_time(column, variable->time_ns);
        ebs_put_id(column, variable->process);
        ebs_put(column, variable->module + shift->modules);
        ebs_put(column, variable->file_address);
        put_pages(column, variable->start - variable->file_address);
        ebs_put(column, variable->size);
        ebs_put_text(column, variable->name);
    }
}

/* Returns false for a process that the reader does not have: it ended in a dropped segment. */
static bool find_process(const ebs_result *result, uint32_t id, uint32_t *process)
{
    *process = ebs_file_thread(result, id);
    return *process != EBS_NONE || id == EBS_NONE;
}

static const char *get_path(ebs_result *result, ebs_cursor *columns)
{
    GPtrArray *paths = result->file->paths;
    uint64_t known = ebs_get_below(&columns[EBS_COLUMN_MAPPINGS], paths->len + 1);
    if (known)
        return paths->pdata[known - 1];
    const char *path = ebs_file_text(result, ebs_get_text(&columns[EBS_COLUMN_MAPPING_PATHS]));
    g_ptr_array_add(paths, (char *)path);
    return path;
}

static void get_mappings(ebs_result *result, ebs_cursor *columns)
{
    ebs_cursor *cursor = &columns[EBS_COLUMN_MAPPINGS];
    uint64_t ticks = 0, start = 0;
    uint32_t process = 0;
    while (ebs_cursor_has_more(cursor)) {
        ticks += (uint64_t)ebs_get_signed(&columns[EBS_COLUMN_MAPPING_TIMES]);
        if (ticks > EBS_MOST_TICKS)
            ticks = ebs_cursor_fail(cursor);
        ebs_recorded_mapping mapping = {.time_ns = (int64_t)ticks * EBS_TICK, .path = ""};
        process += (uint32_t)ebs_get_signed(&columns[EBS_COLUMN_MAPPING_PROCESSES]);
        bool wanted = find_process(result, process, &mapping.process);
        mapping.kind = (ebs_mapping_kind)ebs_get_below(cursor, EBS_SPACE_EMPTIED + 1);
        find_process(result, ebs_get_id(cursor, EBS_OTHER_NAMESPACE), &mapping.other);
        if (mapping.kind == EBS_SPACE_COPIED && mapping.other == EBS_NONE)
            mapping.kind = EBS_SPACE_EMPTIED;
        if (mapping.kind == EBS_MAPPED) {
            uint64_t flags = ebs_get(cursor);
            mapping.protection = flags & PROTECTION_MASK;
            mapping.shared = flags & IS_SHARED;
            mapping.path = get_path(result, columns);
            mapping.size = get_pages(cursor);
            mapping.offset = get_pages(cursor);
            bool has_bias = ebs_get(cursor);
            uint64_t file_address = has_bias ? mapping.offset + get_pages(cursor) : 0;
            mapping.start = start += get_pages(&columns[EBS_COLUMN_MAPPING_STARTS]);
            mapping.bias = has_bias ? start - file_address : 0;
        }
        if (wanted && !*cursor->broken)
            ebs_address_log_add(result->file->mappings, &mapping);
    }
}

static void get_variable(ebs_result *result, ebs_cursor *cursor)
{
    const GArray *modules = result->file->modules;
    ebs_variable variable = {.time_ns = ebs_get_time(cursor)};
    bool wanted = find_process(result, ebs_get_id(cursor, EBS_OTHER_NAMESPACE), &variable.process);
    uint64_t module = ebs_get_below(cursor, modules->len);
    variable.file_address = ebs_get(cursor);
    variable.start = variable.file_address + get_pages(cursor);
    variable.size = ebs_get(cursor);
    variable.name = ebs_file_text(result, ebs_get_text(cursor));
    if (!wanted || *cursor->broken)
        return;
    variable.module = g_array_index(modules, uint32_t, module);
    g_array_append_val(result->file->variables, variable);
}

bool ebs_addresses_decode(ebs_result *result, ebs_cursor *columns)
{
    get_mappings(result, columns);
    while (ebs_cursor_has_more(&columns[EBS_COLUMN_VARIABLES]))
        get_variable(result, &columns[EBS_COLUMN_VARIABLES]);
    return !*columns->broken;
}

static int compare_variables(const void *left, const void *right)
{
    const ebs_variable *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void ebs_addresses_sort(ebs_result *result)
{
    g_array_sort(result->file->variables, compare_variables);
}

void ebs_addresses_forget(ebs_result *result)
{
    struct ebs_result_file *file = result->file;
    g_ptr_array_set_size(file->paths, 0);
    g_array_set_size(file->variables, 0);
    ebs_address_log_free(file->mappings);
    file->mappings = ebs_address_log_new();
}

const GArray *ebs_result_mappings(const ebs_result *result)
{
    return result->file->mappings->changes;
}

static bool holds_address(void *context, const ebs_recorded_mapping *mapping)
{
    return *(const uint64_t *)context - mapping->start < mapping->size;
}

const ebs_recorded_mapping *ebs_result_mapping_at(const ebs_result *result, uint32_t process,
                                                  int64_t time_ns, uint64_t address)
{
    return ebs_address_log_find(result->file->mappings, process, time_ns, holds_address, &address);
}

typedef struct {
    uint64_t address;
    const char *path;
} wanted_frame;

static bool holds_frame(void *context, const ebs_recorded_mapping *mapping)
{
    const wanted_frame *frame = context;
    return frame->address + mapping->bias - mapping->start < mapping->size &&
           g_str_equal(mapping->path, frame->path);
}

const ebs_recorded_mapping *ebs_result_mapping_of(const ebs_result *result, uint32_t process,
                                                  int64_t time_ns, uint32_t frame_id)
{
    const ebs_frame *frame = ebs_result_frame(result, frame_id);
    uint32_t module = ebs_result_function(result, frame->function)->module;
    return ebs_address_log_find(
        result->file->mappings, process, time_ns, holds_frame,
        &(wanted_frame){frame->address, ebs_result_module(result, module)->path});
}

const ebs_variable *ebs_result_variable_at(const ebs_result *result, uint32_t process,
                                           int64_t time_ns, uint64_t address)
{
    /* Variables overlap only where one has replaced another, so the search back is short. */
    enum {
        MOST_TRIED = 16
    };
    const ebs_variable *all = (const ebs_variable *)result->file->variables->data, *found = NULL;
    ebs_variable wanted = {.time_ns = INT64_MAX, .process = process, .start = address};
    size_t past = EBS_COUNT_LEADING(i, result->file->variables->len,
                                    compare_variables(&all[i], &wanted) <= 0);
    for (size_t i = past; i-- > 0 && all[i].process == process && past - i <= MOST_TRIED;)
        if (all[i].time_ns <= time_ns && address - all[i].start < all[i].size &&
            (!found || all[i].time_ns > found->time_ns))
            found = &all[i];
    return found;
}
