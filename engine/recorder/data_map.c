#include "engine/recorder/data_map.h"

#include <sys/mman.h>

#include "base/units.h"

/* The main stack grows, and a fault in its new part comes before the report of that. */
#define MAIN_STACK_ROOM (8 * EBS_MIB)
#define LARGEST_GUARD EBS_MIB

enum {
    /* Twice what the kernel usually lets a process have, so most of so many are gone. */
    MOST_RANGES = 1 << 17
};

struct ebs_data_map {
    GTree *ranges; /* by their ends; one may shrink without leaving its place */
};

static int compare_ends(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    uint64_t a = ((const ebs_data_range *)left)->end, b = ((const ebs_data_range *)right)->end;
    return (a > b) - (a < b);
}

static void free_range(void *range)
{
    g_ref_string_release(((ebs_data_range *)range)->path);
    g_free(range);
}

static GTree *new_tree(void)
{
    return g_tree_new_full(compare_ends, NULL, free_range, NULL);
}

static ebs_data_range *insert(ebs_data_map *map, const ebs_data_range *model)
{
    ebs_data_range *range = g_memdup2(model, sizeof *model);
    range->path = g_ref_string_acquire(model->path);
    g_tree_insert(map->ranges, range, NULL);
    return range;
}

static gboolean inherit_range(void *range, void *unused G_GNUC_UNUSED, void *child)
{
    ebs_data_range *copy = insert(child, range);
    copy->recorded = false;
    copy->stack_of = EBS_NONE;
    return FALSE;
}

ebs_data_map *ebs_data_map_new(const ebs_data_map *parent)
{
    ebs_data_map *map = g_new(ebs_data_map, 1);
    map->ranges = new_tree();
    if (parent)
        g_tree_foreach(parent->ranges, inherit_range, map);
    return map;
}

void ebs_data_map_free(ebs_data_map *map)
{
    if (map)
        g_tree_unref(map->ranges);
    g_free(map);
}

static ebs_data_range *first_ending_after(const ebs_data_map *map, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(map->ranges, &(ebs_data_range){.end = address});
    return node ? g_tree_node_key(node) : NULL;
}

ebs_data_range *ebs_data_map_find(const ebs_data_map *map, uint64_t address)
{
    ebs_data_range *range = first_ending_after(map, address);
    return range && range->start <= address ? range : NULL;
}

ebs_data_range *ebs_data_map_put(ebs_data_map *map, const ebs_data_range *range)
{
    g_autoptr(GRefString) path = g_ref_string_new_intern(range->path);
    ebs_data_range added = *range;
    added.path = path;
    for (ebs_data_range *old;
         (old = first_ending_after(map, added.start)) && old->start < added.end;) {
        ebs_data_range before = *old;
        before.end = added.start;
        if (before.start < before.end)
            insert(map, &before);
        if (old->end <= added.end) {
            g_tree_remove(map->ranges, old);
        } else {
            old->file_offset += added.end - old->start;
            old->start = added.end;
        }
    }
    return insert(map, &added);
}

static bool is_anonymous(const ebs_mapping_report *report)
{
    const char *path = report->path;
    return !report->shared &&
           (!*path || g_str_equal(path, EBS_ANONYMOUS_PATH) || g_str_equal(path, "[heap]") ||
            g_str_has_prefix(path, "[anon:") || g_str_has_prefix(path, "/anon_hugepage"));
}

static bool is_like(const ebs_data_range *old, const ebs_data_range *added)
{
    return old->protection == added->protection && g_str_equal(old->path, added->path);
}

/* What was like it already stays as it is, so a thread's stack keeps its bounds and its owner. */
static void put_where_unlike(ebs_data_map *map, const ebs_data_range *range)
{
    ebs_data_range part = *range;
    for (uint64_t at = range->start; at < range->end;) {
        const ebs_data_range *old = first_ending_after(map, at);
        if (!old || old->start >= range->end)
            break;
        at = old->end;
        if (!is_like(old, range))
            continue;
        part.end = old->start;
        if (part.start < part.end)
            ebs_data_map_put(map, &part);
        part.start = at;
    }
    part.end = range->end;
    if (part.start < part.end)
        ebs_data_map_put(map, &part);
}

void ebs_data_map_add(ebs_data_map *map, const ebs_mapping_report *report)
{
    ebs_data_range range = {
        .start = report->start,
        .end = report->start + report->length,
        .path = (char *)(is_anonymous(report) ? EBS_ANONYMOUS_PATH : report->path),
        .protection = report->is_data ? report->protection : PROT_READ,
        .shared = report->shared,
        .stack_of = EBS_NONE,
    };
    if (range.end <= range.start)
        return;
    if (g_tree_nnodes(map->ranges) >= MOST_RANGES) {
        g_tree_unref(map->ranges);
        map->ranges = new_tree();
    }
    bool is_main_stack = g_str_equal(range.path, EBS_MAIN_STACK_PATH);
    uint64_t room_start = range.end - MIN(range.end, MAIN_STACK_ROOM);
    const ebs_data_range *below = is_main_stack ? first_ending_after(map, room_start) : NULL;
    if (is_main_stack && (!below || below->end > range.start))
        range.start = MIN(range.start, room_start);
    if (is_main_stack || is_anonymous(report)) {
        put_where_unlike(map, &range);
    } else {
        range.file_offset = report->file_offset;
        ebs_data_map_put(map, &range);
    }
}

static void set_owner(ebs_data_range *range, uint32_t thread)
{
    range->recorded &= range->stack_of == thread;
    range->stack_of = thread;
}

/* Coroutines and goroutines run on parts of the heap. A thread's stack has a guard below it. */
bool ebs_data_map_claim_stack(ebs_data_map *map, uint32_t thread, uint64_t stack_pointer)
{
    ebs_data_range *range = ebs_data_map_find(map, stack_pointer);
    if (!range || !g_str_equal(range->path, EBS_ANONYMOUS_PATH))
        return false;
    const ebs_data_range *guard = ebs_data_map_find(map, range->start - 1);
    if (!guard || guard->protection != PROT_NONE || guard->end - guard->start > LARGEST_GUARD)
        return false;
    set_owner(range, thread);
    return true;
}

void ebs_data_map_release_stack(ebs_data_map *map, uint32_t thread, uint64_t stack_pointer)
{
    ebs_data_range *range = ebs_data_map_find(map, stack_pointer);
    if (range && range->stack_of == thread)
        set_owner(range, EBS_NONE);
}
