#include "result/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/each.h"
#include "result/codecs.h"
#include "result/fields.h"

struct ebs_writer {
    int fd;
    uint64_t size;
    ebs_packer packer;
    ebs_tables_encoder tables;
    ebs_switches_encoder *switches;
    GByteArray *whole_stacks; /* one bit for each stack ID */
    uint64_t complete_stacks;
    uint64_t samples[EBS_MAX_EVENTS];
    uint64_t weights[EBS_MAX_EVENTS];
};

#define BATCH_ARRAYS(X)                                                                            \
    X(held_stacks, uint32_t)                                                                       \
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

static ebs_error *write_output(ebs_writer *writer)
{
    ebs_column *output = &writer->packer.output;
    size_t size = output->size;
    output->size = 0;
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(writer->fd, output->bytes + done, size - done));
        if (written < 0)
            return ebs_error_errno(errno, "cannot write the result");
        done += (size_t)written;
        writer->size += (size_t)written;
    }
    return NULL;
}

/* NFS tells of a full disk or quota only when a descriptor of the file is closed. */
static ebs_error *check_stored(const ebs_writer *writer)
{
    int copy = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) != 0 ? ebs_error_errno(errno, "cannot write the result") : NULL;
}

static bool is_whole(const ebs_writer *writer, uint32_t stack)
{
    return writer->whole_stacks->data[stack / 8] >> stack % 8 & 1;
}

static void note_stack(ebs_writer *writer, uint32_t stack, bool whole)
{
    if (stack % 8 == 0)
        g_byte_array_append(writer->whole_stacks, &(uint8_t){0}, 1);
    writer->whole_stacks->data[stack / 8] |= (uint8_t)(whole << stack % 8);
}

ebs_error *ebs_writer_new(int fd, const ebs_setup *setup, ebs_writer **out)
{
    g_autoptr(ebs_writer) writer = g_new0(ebs_writer, 1);
    writer->fd = fd;
    writer->tables.event_count = setup->events->len;
    writer->tables.function_starts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    writer->tables.stack_count = EBS_ROOT_COUNT;
    writer->switches = ebs_switches_encoder_new();
    writer->whole_stacks = g_byte_array_new();
    for (uint32_t root = 0; root < EBS_ROOT_COUNT; root++)
        note_stack(writer, root, root == EBS_ROOT_WHOLE);
    ebs_packer_add_file_header(&writer->packer);
    ebs_setup_encode(setup, &writer->packer);
    EBS_TRY(write_output(writer));
    *out = g_steal_pointer(&writer);
    return NULL;
}

void ebs_writer_free(ebs_writer *writer)
{
    if (!writer)
        return;
    ebs_packer_clear(&writer->packer);
    g_array_unref(writer->tables.function_starts);
    ebs_switches_encoder_free(writer->switches);
    g_byte_array_unref(writer->whole_stacks);
    g_free(writer);
}

static void count_samples(ebs_writer *writer, const ebs_batch *batch, ebs_totals *totals)
{
    for (guint i = 0; i < batch->stacks->len; i++)
        note_stack(writer, writer->tables.stack_count + i,
                   is_whole(writer, g_array_index(batch->stacks, ebs_stack_node, i).parent));
    EBS_EACH(const ebs_sample, sample, batch->samples) {
        writer->samples[sample->event]++;
        writer->weights[sample->event] += sample->weight;
        writer->complete_stacks += is_whole(writer, sample->stack);
    }
    totals->complete_stacks = writer->complete_stacks;
    for (size_t event = 0; event < writer->tables.event_count; event++) {
        totals->events[event].samples = writer->samples[event];
        totals->events[event].estimated = writer->weights[event];
    }
}

ebs_error *ebs_writer_write(ebs_writer *writer, const ebs_batch *batch)
{
    ebs_totals totals = batch->totals;
    count_samples(writer, batch, &totals);
    /* The file counts as complete only once all of its data is out, so the reason for stopping
     * goes into tables of its own, after the rest. */
    totals.stop_reason = EBS_STOP_NOT_YET;
    ebs_tables_encode(&writer->tables, batch, &totals, &writer->packer);
    if (batch->samples->len)
        ebs_samples_encode(batch->samples, &writer->packer);
    if (batch->transitions->len)
        ebs_switches_encode(writer->switches, batch->transitions, &writer->packer);
    if (batch->totals.stop_reason != EBS_STOP_NOT_YET) {
        g_autoptr(ebs_batch) nothing = ebs_batch_new();
        totals.stop_reason = batch->totals.stop_reason;
        ebs_tables_encode(&writer->tables, nothing, &totals, &writer->packer);
    }
    EBS_TRY(write_output(writer));
    return totals.stop_reason == EBS_STOP_NOT_YET ? NULL : check_stored(writer);
}

uint64_t ebs_writer_size(const ebs_writer *writer)
{
    return writer->size;
}
