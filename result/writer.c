#include "result/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/each.h"
#include "base/new_file.h"
#include "result/carry.h"
#include "result/records.h"
#include "result/setup.h"

/* Far more than a segment that was ended in time holds, and no more than a reader takes. */
enum {
    MOST_SEGMENT_ENTRIES = 1 << 27
};

/* A late name reaches back at least this many segments. */
enum {
    REMEMBERED_SEGMENTS = 1 << 15
};

struct ebs_writer {
    int fd; /* -1 with a store */
    ebs_store *store;
    GBytes *start;    /* the header and the setup, with which each part begins */
    off_t file_start; /* where in the file the result begins; -1 if it cannot seek */
    uint64_t size;    /* of this file */
    uint64_t earlier_size;
    size_t event_count;
    bool keeps_stacks;
    ebs_packer packer;
    ebs_totals totals; /* as last written */
    ebs_switches_encoder *switches;
    ebs_marks_encoder *marks;
    ebs_carry *carry;
    GArray *frame_shifts; /* of uint32_t, one for each segment so far */

    /* Of the segment that is being written. */
    uint64_t segment_offset;
    int64_t begins_ns;
    bool has_batch;
    ebs_code_encoder *code;
    ebs_id_shift shift;
    GHashTable *paths;
    ebs_column summary[EBS_MAX_COLUMNS]; /* all but the totals, threads and windows */
};

static ebs_error *write_output(ebs_writer *writer)
{
    ebs_column *output = &writer->packer.output;
    size_t size = output->size;
    output->size = 0;
    if (writer->store) {
        writer->size += size;
        return ebs_store_write(writer->store, output->bytes, size);
    }
    size_t done = 0;
    int errnum = ebs_write_rest(writer->fd, output->bytes, size, &done);
    writer->size += done;
    return errnum ? ebs_error_errno(errnum, "cannot write the result") : NULL;
}

static int fd_of(const ebs_writer *writer)
{
    return writer->store ? ebs_store_fd(writer->store) : writer->fd;
}

/* NFS tells of a full disk or quota only when a descriptor of the file is closed. */
static ebs_error *check_stored(const ebs_writer *writer)
{
    int copy = fcntl(fd_of(writer), F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) != 0 ? ebs_error_errno(errno, "cannot write the result") : NULL;
}

static void begin_segment(ebs_writer *writer)
{
    writer->segment_offset = writer->size + writer->packer.output.size;
    writer->begins_ns = writer->packer.last_ns;
    writer->has_batch = false;
    writer->code = ebs_code_encoder_new(writer->keeps_stacks);
    g_hash_table_remove_all(writer->paths);
    ebs_packer_add_segment_header(&writer->packer, writer->begins_ns);
}

static void begin_file(ebs_writer *writer)
{
    size_t size;
    const void *start = g_bytes_get_data(writer->start, &size);
    if (writer->store)
        ebs_store_begin_part(writer->store, writer->packer.last_ns, size);
    writer->earlier_size += writer->size;
    writer->size = 0;
    ebs_column_append(&writer->packer.output, start, size);
}

static ebs_error *make_writer(int fd, ebs_store *store, const ebs_setup *setup, ebs_writer **out)
{
    g_autoptr(ebs_writer) writer = g_new0(ebs_writer, 1);
    writer->fd = fd;
    writer->store = store;
    writer->file_start = store ? 0 : lseek(fd, 0, SEEK_CUR);
    writer->event_count = setup->events->len;
    writer->keeps_stacks =
        setup->has_switch_stacks || setup->has_waker_stacks || setup->has_wait_addresses;
    writer->switches = ebs_switches_encoder_new(setup);
    writer->marks = ebs_marks_encoder_new();
    writer->carry = ebs_carry_new();
    writer->frame_shifts = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1);
    writer->shift.held = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    writer->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ebs_packer_add_file_header(&writer->packer);
    ebs_setup_encode(setup, &writer->packer);
    writer->start = g_bytes_new(writer->packer.output.bytes, writer->packer.output.size);
    writer->packer.output.size = 0;
    begin_file(writer);
    begin_segment(writer);
    EBS_TRY(write_output(writer));
    *out = g_steal_pointer(&writer);
    return NULL;
}

ebs_error *ebs_writer_new(int fd, const ebs_setup *setup, ebs_writer **out)
{
    ebs_mark_being_written(fd, true);
    return make_writer(fd, NULL, setup, out);
}

ebs_error *ebs_writer_new_in(ebs_store *store, const ebs_setup *setup, ebs_writer **out)
{
    ebs_store_describe(store, setup);
    return make_writer(-1, store, setup, out);
}

void ebs_writer_free(ebs_writer *writer)
{
    if (!writer)
        return;
    ebs_mark_being_written(fd_of(writer), false);
    g_bytes_unref(writer->start);
    ebs_packer_clear(&writer->packer);
    ebs_switches_encoder_free(writer->switches);
    ebs_marks_encoder_free(writer->marks);
    ebs_carry_free(writer->carry);
    g_array_unref(writer->frame_shifts);
    ebs_code_encoder_free(writer->code);
    g_array_unref(writer->shift.held);
    g_hash_table_unref(writer->paths);
    for (int i = 0; i < EBS_MAX_COLUMNS; i++)
        g_free(writer->summary[i].bytes);
    g_free(writer);
}

/* Keeps for the summary what these columns of the chunk at hand hold. */
static void add_to_summary(ebs_writer *writer, const int *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const ebs_column *column = &writer->packer.columns[columns[i]];
        ebs_column_append(&writer->summary[columns[i]], column->bytes, column->size);
    }
}

static void add_tables_chunk(ebs_writer *writer, ebs_chunk_kind kind, bool switches_follow)
{
    ebs_put_totals(&writer->packer.columns[EBS_COLUMN_TOTALS], switches_follow, &writer->totals,
                   writer->event_count);
    int64_t time_ns = MAX(writer->totals.time_ns, 0) / EBS_TICK * EBS_TICK;
    ebs_packer_add_chunk(&writer->packer, kind, time_ns, time_ns);
}

/* The summary repeats the segment's history, so that opening need read nothing else of it. */
static ebs_error *end_segment(ebs_writer *writer)
{
    ebs_packer *packer = &writer->packer;
    uint64_t offset = writer->size + packer->output.size;
    for (int i = 0; i < EBS_MAX_COLUMNS; i++) {
        ebs_column_append(&packer->columns[i], writer->summary[i].bytes, writer->summary[i].size);
        writer->summary[i].size = 0;
    }
    ebs_carry_encode_changes(writer->carry, packer->columns);
    ebs_put_totals(&packer->columns[EBS_COLUMN_TOTALS], false, &writer->totals,
                   writer->event_count);
    ebs_put(&packer->columns[EBS_COLUMN_SEGMENT], writer->code->stack_count);
    ebs_packer_add_chunk(packer, EBS_CHUNK_SUMMARY, packer->first_ns, packer->last_ns);
    EBS_TRY(write_output(writer));
    if (writer->file_start >= 0)
        ebs_link_summary(fd_of(writer), (uint64_t)writer->file_start + writer->segment_offset,
                         writer->begins_ns, (uint64_t)writer->file_start + offset);
    return NULL;
}

/* Begins a segment with all that it needs from the earlier ones. */
static void open_next_segment(ebs_writer *writer, const GArray *held_stacks)
{
    static const ebs_id_shift unshifted;
    ebs_column *columns = writer->packer.columns;
    g_autoptr(ebs_code_encoder) earlier = writer->code;
    begin_segment(writer);
    g_autoptr(ebs_batch) opening = ebs_batch_new();
    ebs_carry_stacks(earlier, writer->switches, held_stacks, &writer->shift, opening);
    if (writer->frame_shifts->len == 2 * REMEMBERED_SEGMENTS)
        g_array_remove_range(writer->frame_shifts, 0, REMEMBERED_SEGMENTS);
    g_array_append_val(writer->frame_shifts, writer->shift.frames);
    ebs_carry_open(writer->carry, writer->switches, writer->begins_ns, opening, columns);
    ebs_code_encode(writer->code, opening, &unshifted, columns);
    ebs_addresses_encode(writer->paths, opening, &unshifted, columns);
    add_to_summary(writer, (const int[]){EBS_COLUMN_MODULES}, 1);
    add_tables_chunk(writer, EBS_CHUNK_OPENING, false);
    ebs_switches_encode_states(writer->switches, &writer->packer);
    ebs_marks_encode_open(writer->marks, writer->begins_ns, &writer->packer);
    writer->packer.first_ns = writer->begins_ns;
}

static void put_renamings(ebs_writer *writer, const ebs_batch *batch)
{
    const GArray *shifts = writer->frame_shifts;
    EBS_EACH(const ebs_late_name, late, batch->late_names) {
        if (!ebs_takes_renaming(late) || late->segments_back >= shifts->len)
            continue;
        const ebs_function *function = &g_array_index(writer->code->functions, ebs_function,
                                                      late->function + writer->shift.functions);
        uint32_t shift = g_array_index(shifts, uint32_t, shifts->len - 1 - late->segments_back);
        ebs_put_renaming(&writer->packer.columns[EBS_COLUMN_RENAMINGS], late->segments_back,
                         &(ebs_renaming){late->frame + shift, late->line, function->start,
                                         function->name, late->file});
    }
}

static void update_totals(ebs_writer *writer, const ebs_batch *batch)
{
    ebs_totals *totals = &writer->totals, before = *totals;
    *totals = batch->totals;
    totals->complete_stacks = before.complete_stacks;
    for (size_t event = 0; event < writer->event_count; event++) {
        totals->events[event].samples = before.events[event].samples;
        totals->events[event].estimated = before.events[event].estimated;
    }
    EBS_EACH(const ebs_sample, sample, batch->samples) {
        totals->events[sample->event].samples++;
        totals->events[sample->event].estimated += sample->weight;
        totals->complete_stacks +=
            ebs_code_is_whole(writer->code, ebs_shift_stack(&writer->shift, sample->stack));
    }
    /* The file counts as complete only once all of its data is out, so the reason for stopping
     * goes into tables of its own, after the rest. */
    totals->stop_reason = EBS_STOP_NOT_YET;
}

static void add_batch(ebs_writer *writer, const ebs_batch *batch)
{
    static const int history[] = {EBS_COLUMN_MODULES, EBS_COLUMN_GAPS, EBS_COLUMN_PERIODS,
                                  EBS_COLUMN_NOTICES, EBS_COLUMN_RENAMINGS};
    ebs_packer *packer = &writer->packer;
    ebs_code_encode(writer->code, batch, &writer->shift, packer->columns);
    put_renamings(writer, batch);
    ebs_addresses_encode(writer->paths, batch, &writer->shift, packer->columns);
    ebs_thread last_born = {0};
    EBS_EACH(const ebs_thread, thread, batch->threads) {
        ebs_put_thread(packer->columns, thread, ebs_carry_thread(writer->carry, thread->id),
                       &last_born);
        ebs_carry_add_thread(writer->carry, thread);
    }
    ebs_history_encode(batch, packer->columns);
    ebs_carry_add(writer->carry, batch);
    add_to_summary(writer, history, G_N_ELEMENTS(history));
    update_totals(writer, batch);
    add_tables_chunk(writer, EBS_CHUNK_TABLES, batch->transitions->len > 0);

    if (batch->samples->len)
        ebs_samples_encode(batch->samples, &writer->shift, packer);
    if (batch->transitions->len)
        ebs_switches_encode(writer->switches, batch->transitions, &writer->shift, packer);
    if (batch->marks->len)
        ebs_marks_encode(writer->marks, batch->marks, packer);
    if (batch->counts->len)
        ebs_counts_encode(batch->counts, packer);
    writer->has_batch = true;
}

static ebs_error *check_ids(const ebs_writer *writer, const ebs_batch *batch)
{
    const ebs_code_encoder *code = writer->code;
    if ((uint64_t)code->stack_count + batch->stacks->len > MOST_SEGMENT_ENTRIES ||
        (uint64_t)code->frame_count + batch->frames->len > MOST_SEGMENT_ENTRIES)
        return ebs_error_failed("cannot write the result: one segment has more than %d stacks or "
                                "frames; this is a fault in ebs",
                                MOST_SEGMENT_ENTRIES);
    EBS_EACH(const ebs_thread, thread, batch->threads)
        if (!ebs_is_thread_id(thread->id))
            return ebs_error_failed("cannot write the result: the run has had %u threads, the most "
                                    "that one can hold; start another",
                                    EBS_OTHER_NAMESPACE);
    return NULL;
}

ebs_error *ebs_writer_write(ebs_writer *writer, const ebs_batch *batch)
{
    if (batch->begins_segment && writer->has_batch) {
        bool begins_part = batch->begins_part && writer->store;
        writer->totals.stop_reason = begins_part ? EBS_STOP_ROTATION : EBS_STOP_NOT_YET;
        EBS_TRY(end_segment(writer));
        writer->totals.stop_reason = EBS_STOP_NOT_YET;
        if (begins_part)
            begin_file(writer);
        open_next_segment(writer, batch->held_stacks);
    }
    EBS_TRY(check_ids(writer, batch));
    add_batch(writer, batch);
    if (batch->totals.stop_reason == EBS_STOP_NOT_YET)
        return write_output(writer);

    writer->totals.stop_reason = batch->totals.stop_reason;
    add_tables_chunk(writer, EBS_CHUNK_TABLES, false);
    /* A result of one segment is loaded whole on opening, and has no use for a summary. */
    EBS_TRY(writer->frame_shifts->len > 1 ? end_segment(writer) : write_output(writer));
    return check_stored(writer);
}

uint64_t ebs_writer_size(const ebs_writer *writer)
{
    return writer->earlier_size + writer->size;
}
