#include "result/address_log.h"

ebs_address_log *ebs_address_log_new(void)
{
    ebs_address_log *log = g_new(ebs_address_log, 1);
    log->changes = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_mapping));
    log->earlier = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    log->latest = g_hash_table_new(NULL, NULL);
    return log;
}

void ebs_address_log_free(ebs_address_log *log)
{
    if (!log)
        return;
    g_array_unref(log->changes);
    g_array_unref(log->earlier);
    g_hash_table_unref(log->latest);
    g_free(log);
}

static uint32_t latest_of(const ebs_address_log *log, uint32_t process)
{
    void *index;
    return g_hash_table_lookup_extended(log->latest, GUINT_TO_POINTER(process), NULL, &index)
               ? GPOINTER_TO_UINT(index)
               : EBS_NONE;
}

void ebs_address_log_add(ebs_address_log *log, const ebs_recorded_mapping *change)
{
    uint32_t earlier =
        latest_of(log, change->kind == EBS_SPACE_COPIED ? change->other : change->process);
    g_hash_table_insert(log->latest, GUINT_TO_POINTER(change->process),
                        GUINT_TO_POINTER(log->changes->len));
    g_array_append_val(log->earlier, earlier);
    g_array_append_vals(log->changes, change, 1);
}

const ebs_recorded_mapping *
ebs_address_log_find(const ebs_address_log *log, uint32_t process, int64_t time_ns,
                     bool (*accepts)(void *context, const ebs_recorded_mapping *mapping),
                     void *context)
{
    for (uint32_t i = latest_of(log, process); i != EBS_NONE;
         i = g_array_index(log->earlier, uint32_t, i)) {
        const ebs_recorded_mapping *change = &g_array_index(log->changes, ebs_recorded_mapping, i);
        if (change->time_ns > time_ns)
            continue;
        if (change->kind == EBS_SPACE_EMPTIED)
            break;
        if (change->kind == EBS_MAPPED && accepts(context, change))
            return change;
    }
    return NULL;
}

typedef struct {
    GTree *later; /* of the mappings that were kept so far, by start */
    GPtrArray *kept;
} restating;

static int compare_starts(const void *a, const void *b)
{
    uint64_t first = ((const ebs_recorded_mapping *)a)->start;
    uint64_t second = ((const ebs_recorded_mapping *)b)->start;
    return (first > second) - (first < second);
}

/* Leaves out a mapping that a later one hides whole, so that mapping one place again and again does
 * not make every segment longer. */
static bool keep_if_seen(void *context, const ebs_recorded_mapping *mapping)
{
    const restating *self = context;
    GTreeNode *after = g_tree_upper_bound(self->later, mapping);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(self->later);
    const ebs_recorded_mapping *later = node ? g_tree_node_key(node) : NULL;
    if (later && later->start + later->size >= mapping->start + mapping->size)
        return false;
    g_tree_replace(self->later, (void *)mapping, NULL);
    g_ptr_array_add(self->kept, (void *)mapping);
    return false;
}

void ebs_address_log_restate(const ebs_address_log *log, uint32_t process, GArray *changes)
{
    g_autoptr(GTree) later = g_tree_new(compare_starts);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    ebs_address_log_find(log, process, INT64_MAX, keep_if_seen, &(restating){later, kept});
    for (guint i = kept->len; i-- > 0;) {
        ebs_recorded_mapping mapping = *(const ebs_recorded_mapping *)kept->pdata[i];
        mapping.process = process;
        g_array_append_val(changes, mapping);
    }
}
