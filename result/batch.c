#include "result/fields.h"
#include "result/writer.h"

#define BATCH_ARRAYS(X)                                                                            \
    X(held_stacks, uint32_t)                                                                       \
    X(gone_threads, uint32_t)                                                                      \
    X(mappings, ebs_recorded_mapping)                                                              \
    X(variables, ebs_variable)                                                                     \
    X(marks, ebs_mark)                                                                             \
    X(counts, ebs_recorded_count)                                                                  \
    X(modules, ebs_module)                                                                         \
    X(functions, ebs_function)                                                                     \
    X(frames, ebs_frame)                                                                           \
    X(late_names, ebs_late_name)                                                                   \
    X(stacks, ebs_stack_node)                                                                      \
    X(threads, ebs_thread)                                                                         \
    X(windows, ebs_window)                                                                         \
    X(gaps, ebs_gap)                                                                               \
    X(periods, ebs_period_change)                                                                  \
    X(notices, const char *)                                                                       \
    X(samples, ebs_sample)                                                                         \
    X(transitions, ebs_transition)

#define MAKE_ARRAY(name, type) batch->name = g_array_new(FALSE, FALSE, sizeof(type));
#define FREE_ARRAY(name, type) g_array_unref(batch->name);

ebs_batch *ebs_batch_new(void)
{
    ebs_batch *batch = g_new0(ebs_batch, 1);
    batch->strings = g_string_chunk_new(4096);
    batch->blocks = g_ptr_array_new_with_free_func(g_free);
    BATCH_ARRAYS(MAKE_ARRAY)
    for (int i = 0; i < EBS_MAX_EVENTS; i++)
        batch->totals.events[i].running_fraction = 1;
    return batch;
}

void ebs_batch_free(ebs_batch *batch)
{
    if (!batch)
        return;
    g_string_chunk_free(batch->strings);
    g_ptr_array_unref(batch->blocks);
    BATCH_ARRAYS(FREE_ARRAY)
    g_free(batch);
}

const char *ebs_batch_text(ebs_batch *batch, const char *text)
{
    return g_string_chunk_insert(batch->strings, text);
}

static void *keep(ebs_batch *batch, const void *bytes, size_t size)
{
    void *copy = g_memdup2(bytes, size);
    if (copy)
        g_ptr_array_add(batch->blocks, copy);
    return copy;
}

const ebs_sample_fields *ebs_batch_fields(ebs_batch *batch, const ebs_sample_fields *fields)
{
    if (!fields || !fields->present)
        return NULL;
    ebs_sample_fields copy = *fields;
    copy.branches = keep(batch, copy.branches, copy.branch_count * sizeof *copy.branches);
    copy.counters = keep(batch, copy.counters, copy.counter_count * sizeof *copy.counters);
    return keep(batch, &copy, sizeof copy);
}
