/* A segment that was ended has a summary, which is all that opening reads of it. One that has none
 * is walked chunk by chunk: the last of a file that is cut or still being written, the only one of
 * a short run, or the whole of a version 1 file. */
#include "result/contents.h"

#include "base/units.h"
#include "result/loader.h"
#include "result/tables.h"

typedef struct {
    ebs_result *result;
    ebs_unpacker *unpacker;
    uint64_t offset;
    ebs_chunk_state state;  /* of the chunk at `offset` */
    int64_t batch_start_ns; /* of the last batch that was walked */
    ebs_totals dropped;     /* the totals of the segments that the file no longer has */
} reading;

static bool read_header(const reading *self, uint64_t offset, ebs_chunk_kind kind, ebs_chunk *chunk)
{
    return ebs_read_chunk_header(self->result->file->input, self->result->file_size, offset,
                                 chunk) == EBS_CHUNK_WHOLE &&
           chunk->kind == kind;
}

static bool unpack(const reading *self, const ebs_chunk *chunk)
{
    return ebs_unpacker_open(self->unpacker, self->result->file->input, chunk);
}

static void get_carried_threads(ebs_result *result, ebs_cursor *cursor)
{
    struct ebs_result_file *file = result->file;
    file->first_new_thread = (uint32_t)ebs_get_below(cursor, EBS_OTHER_NAMESPACE);
    for (uint64_t next = 0; ebs_cursor_has_more(cursor); next++) {
        next += ebs_get_below(cursor, file->first_new_thread - next);
        if (*cursor->broken)
            return;
        uint32_t id = result->threads->len;
        ebs_thread unnamed = {.id = id,
                              .process = id,
                              .parent = EBS_NONE,
                              .name = "",
                              .start_ns = EBS_NO_TIME,
                              .end_ns = EBS_NO_TIME};
        g_array_append_val(result->threads, unnamed);
        g_array_append_val(file->carried_threads, ((uint32_t){(uint32_t)next}));
    }
}

/* Where the file's first segment is not the run's first, its opening stands in for those before. */
static bool read_first_opening(reading *self, int64_t begins_ns)
{
    ebs_chunk opening;
    if (!read_header(self, self->offset, EBS_CHUNK_OPENING, &opening))
        return true;
    if (!unpack(self, &opening))
        return false;
    self->result->kept_from_ns = begins_ns;
    get_carried_threads(self->result, &self->unpacker->columns[EBS_COLUMN_SEGMENT]);
    if (!ebs_history_decode(self->result, self->unpacker->columns))
        return false;
    self->dropped = self->result->totals;
    g_array_set_size(self->result->stolen, 0);
    return true;
}

static ebs_segment *last_segment(const ebs_result *result)
{
    return ebs_file_segment(result, result->file->segments->len - 1);
}

static void read_summary(reading *self, const ebs_chunk *summary)
{
    ebs_segment *segment = last_segment(self->result);
    ebs_cursor *columns = self->unpacker->columns;
    uint32_t stack_count = (uint32_t)ebs_get_below(&columns[EBS_COLUMN_SEGMENT], EBS_NONE);
    if (!ebs_history_decode(self->result, columns)) {
        self->state = EBS_CHUNK_DAMAGED;
        return;
    }
    segment->stack_count = stack_count;
    segment->first_ns = summary->first_ns;
    segment->last_ns = summary->last_ns;
    segment->end = summary->offset;
    self->offset = ebs_chunk_end(summary);
}

static bool read_tables(reading *self, const ebs_chunk *chunk)
{
    ebs_result *result = self->result;
    ebs_cursor *columns = self->unpacker->columns;
    if (!unpack(self, chunk))
        return false;
    self->batch_start_ns = result->totals.time_ns;
    ebs_totals before = result->totals;
    /* An opening's history is known by now, from the segments before it. */
    if ((chunk->kind == EBS_CHUNK_OPENING || ebs_history_decode(result, columns)) &&
        ebs_code_decode(result, columns) && ebs_addresses_decode(result, columns))
        return true;
    result->totals = before;
    return false;
}

static void read_snapshot_ending(reading *self, const ebs_chunk *chunk)
{
    if (!unpack(self, chunk))
        return;
    self->result->totals.stop_reason = EBS_STOP_SNAPSHOT;
    for (ebs_cursor *notices = self->unpacker->columns; ebs_cursor_has_more(notices);)
        ebs_notice(self->result->notices, "%s", ebs_get_text(notices));
}

/* Later tables build on earlier ones, so damage to them, or to a chunk's header, ends the readable
 * part. The segment is left at hand. */
static void walk_segment(reading *self)
{
    ebs_result *result = self->result;
    struct ebs_result_file *file = result->file;
    ebs_segment *segment = last_segment(result);
    ebs_segment_begin_loading(result, file->segments->len - 1);
    file->listed = file->loaded;
    g_array_set_size(file->chunks, 0);
    ebs_chunk chunk;
    for (; self->offset < result->file_size; self->offset = ebs_chunk_end(&chunk)) {
        self->state = ebs_read_chunk_header(file->input, result->file_size, self->offset, &chunk);
        if (self->state != EBS_CHUNK_WHOLE || chunk.kind == EBS_CHUNK_SEGMENT)
            break;
        if ((chunk.kind == EBS_CHUNK_TABLES || chunk.kind == EBS_CHUNK_OPENING) &&
            !read_tables(self, &chunk)) {
            self->state = EBS_CHUNK_DAMAGED;
            break;
        }
        if (chunk.kind == EBS_CHUNK_SNAPSHOT) {
            read_snapshot_ending(self, &chunk);
            continue;
        }
        file->switches_follow &= chunk.kind != EBS_CHUNK_SWITCHES;
        if (chunk.kind != EBS_CHUNK_STATES)
            segment->first_ns = MIN(segment->first_ns, chunk.first_ns);
        segment->last_ns = MAX(segment->last_ns, chunk.last_ns);
        g_array_append_val(file->chunks, chunk);
    }
    segment->end = self->offset;
    segment->stack_count = result->stacks->len;
}

static void read_segment(reading *self)
{
    ebs_result *result = self->result;
    GArray *segments = result->file->segments;
    ebs_chunk header, summary;
    if (segments->len && read_header(self, self->offset, EBS_CHUNK_SNAPSHOT, &header)) {
        read_snapshot_ending(self, &header);
        self->offset = ebs_chunk_end(&header);
        return;
    }
    if (result->totals.stop_reason == EBS_STOP_ROTATION) /* here is the rest */
        result->totals.stop_reason = EBS_STOP_NOT_YET;
    if (read_header(self, self->offset, EBS_CHUNK_SEGMENT, &header))
        self->offset = ebs_chunk_end(&header);
    else
        header = (ebs_chunk){0};
    int64_t begins_ns = MAX(header.first_ns, segments->len ? last_segment(result)->begins_ns : 0);
    ebs_segment segment = {begins_ns, begins_ns, begins_ns, .start = self->offset,
                           .end = self->offset};
    g_array_append_val(segments, segment);
    if (segments->len == 1 && !read_first_opening(self, begins_ns))
        self->state = EBS_CHUNK_DAMAGED;
    else if (header.offset + header.raw_size >= self->offset &&
             read_header(self, header.offset + header.raw_size, EBS_CHUNK_SUMMARY, &summary) &&
             unpack(self, &summary))
        read_summary(self, &summary);
    else
        walk_segment(self);
}

static void subtract(uint64_t *total, uint64_t dropped)
{
    *total -= MIN(*total, dropped);
}

static void subtract_totals(ebs_totals *totals, const ebs_totals *dropped, size_t event_count)
{
    subtract(&totals->samples, dropped->samples);
    subtract(&totals->complete_stacks, dropped->complete_stacks);
    subtract(&totals->lost, dropped->lost);
    subtract(&totals->lost_samples, dropped->lost_samples);
    subtract(&totals->stolen_ns, dropped->stolen_ns);
    for (size_t i = 0; i < event_count; i++) {
        subtract(&totals->events[i].samples, dropped->events[i].samples);
        subtract(&totals->events[i].estimated, dropped->events[i].estimated);
        subtract(&totals->events[i].counted, dropped->events[i].counted);
        subtract(&totals->events[i].lost, dropped->events[i].lost);
        subtract(&totals->events[i].throttles, dropped->events[i].throttles);
        subtract(&totals->events[i].throttled_ns, dropped->events[i].throttled_ns);
    }
}

static void drop_earlier_windows(GArray *windows, int64_t kept_from_ns)
{
    while (windows->len && g_array_index(windows, ebs_window, 0).end_ns < kept_from_ns)
        g_array_remove_index(windows, 0);
    ebs_window *first = windows->len ? &g_array_index(windows, ebs_window, 0) : NULL;
    if (first)
        first->start_ns = MAX(first->start_ns, kept_from_ns);
}

static void judge_end(const reading *self)
{
    ebs_result *result = self->result;
    ebs_stop_reason reason = result->totals.stop_reason;
    result->still_recording = ebs_input_is_being_written(result->file->input) &&
                              (reason == EBS_STOP_NOT_YET || reason == EBS_STOP_ROTATION) &&
                              self->state != EBS_CHUNK_DAMAGED && !result->warnings->len;
    result->complete =
        reason != EBS_STOP_NOT_YET && reason != EBS_STOP_ERROR && !result->still_recording;
    g_autofree char *place = ebs_input_describe_offset(result->file->input, self->offset);
    double until = ebs_seconds(result->totals.time_ns);
    const char *source = result->setup->imported_from;
    if (result->still_recording)
        ebs_notice(result->warnings, "still recording; it is read up to %.3f s", until);
    else if (reason == EBS_STOP_ERROR && source && *source)
        ebs_notice(result->warnings, "the result is incomplete: perf's file ends early, at %.3f s",
                   until);
    else if (reason == EBS_STOP_ERROR)
        ebs_notice(result->warnings, "the result is incomplete: ebs failed at %.3f s", until);
    else if (!result->complete && self->state == EBS_CHUNK_DAMAGED)
        ebs_notice(result->warnings,
                   "the result is incomplete: it is damaged at %s, and is read up to %.3f s", place,
                   until);
    else if (!result->complete)
        ebs_notice(result->warnings,
                   "the result is incomplete: it ends at %.3f s; ebs was killed "
                   "or ran out of disk, or the file was cut",
                   until);
}

void ebs_read_contents(ebs_result *result, ebs_unpacker *unpacker, uint64_t offset,
                       ebs_totals *before_last)
{
    struct ebs_result_file *file = result->file;
    reading self = {result, unpacker, offset, .state = EBS_CHUNK_WHOLE};
    do {
        ebs_totals before = result->totals;
        guint count = file->segments->len;
        read_segment(&self);
        if (file->segments->len > count)
            *before_last = before;
    } while (self.offset < result->file_size && self.state == EBS_CHUNK_WHOLE);
    if (file->loaded != EBS_NONE)
        ebs_segment_finish_loading(result);
    if (file->switches_follow)
        ebs_file_mark_switches_lost(result, self.batch_start_ns, result->totals.time_ns);
    ebs_file_sort_gaps(result);
    subtract_totals(&result->totals, &self.dropped, result->setup->events->len);
    subtract_totals(before_last, &self.dropped, result->setup->events->len);
    drop_earlier_windows(result->windows, result->kept_from_ns);
    judge_end(&self);
}
