/* What version 2 adds, written in three segments and read back, whole and without the first. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "result/addresses.h"
#include "result/fields.h"
#include "result/segments.h"
#include "result/spans.h"
#include "result/writer.h"
#include "tests/unit/suite.h"

#define S EBS_SECOND
#define ADD(array, type, ...) g_array_append_val(array, ((type){__VA_ARGS__}))
#define BIAS UINT64_C(0x7f0000000000)
#define LOCK UINT64_C(0x7f0000004040)

enum {
    GONE, /* ends in the first segment */
    MAIN,
    WORKER,
    CHILD /* a fork of MAIN, in the second segment */
};

static const ebs_branch branches[] = {{1, 0, 17, EBS_BRANCH_MISPREDICTED, 2}, {0, 1, 0, 0, 0}};
static const ebs_counter_value counters[] = {{1, UINT64_MAX}};
static const ebs_sample_fields all_fields = {EBS_FIELD_BIT(EBS_FIELD_COUNT) - 1,
                                             5,
                                             LOCK,
                                             2,
                                             3,
                                             8,
                                             230,
                                             0x68100142,
                                             1,
                                             2,
                                             1,
                                             branches,
                                             counters};

static void add_thread(ebs_batch *batch, uint32_t id, uint32_t process, int64_t end_ns)
{
    ADD(batch->threads, ebs_thread, id, 100 + process, 100 + id, process, EBS_NONE, "t",
        .end_ns = end_ns, .command_line = id == MAIN ? "./app --fast" : NULL);
}

/* Two frames, and stacks 3 and 4 after any that are held. */
static ebs_batch *begin(const char *outer, const char *inner, uint32_t held)
{
    ebs_batch *batch = ebs_batch_new();
    batch->begins_segment = true;
    ADD(batch->modules, ebs_module, EBS_MODULE_JIT, "/app", .build_id = "");
    ADD(batch->functions, ebs_function, 0, true, outer, 0x1000);
    ADD(batch->functions, ebs_function, 0, inner != NULL, inner, 0x2000);
    ADD(batch->frames, ebs_frame, 0, .address = 0x1008, .file = "app.py", .line = 12);
    ADD(batch->frames, ebs_frame, 1, .address = 0x2008);
    ADD(batch->stacks, ebs_stack_node, EBS_ROOT_WHOLE, 0);
    ADD(batch->stacks, ebs_stack_node, EBS_ROOT_COUNT + held, 1);
    return batch;
}

static void finish(ebs_writer *writer, ebs_batch *batch, int64_t ns, ebs_stop_reason reason)
{
    ADD(batch->windows, ebs_window, 0, ns);
    batch->totals.time_ns = ns;
    batch->totals.stop_reason = reason;
    assert_ok(ebs_writer_write(writer, batch));
    ebs_batch_free(batch);
}

static void write_segments(ebs_writer *writer)
{
    ebs_batch *batch = begin("main", "lock", 0);
    add_thread(batch, GONE, GONE, S);
    add_thread(batch, MAIN, MAIN, EBS_NO_TIME);
    add_thread(batch, WORKER, MAIN, EBS_NO_TIME);
    ADD(batch->mappings, ebs_recorded_mapping, 0, EBS_MAPPED, MAIN, EBS_NONE, 5, false,
        BIAS + 0x1000, 0x4000, 0x1000, BIAS, "/app");
    ADD(batch->samples, ebs_sample, S / 2, 1, GONE, 4, 0, .cpu = 0);
    ADD(batch->transitions, ebs_transition, 0, MAIN, EBS_NONE, EBS_NONE, 0,
        .kind = EBS_FOUND_RUNNING);
    ADD(batch->transitions, ebs_transition, 0, WORKER, EBS_NONE, EBS_NONE, 1,
        .kind = EBS_FOUND_RUNNING);
    ADD(batch->transitions, ebs_transition, S, WORKER, EBS_IDLE, 4, 1, EBS_BLOCKED, true, LOCK);
    ADD(batch->marks, ebs_mark, S, MAIN, EBS_MARK_BEGIN, "request", true);
    ADD(batch->marks, ebs_mark, S, MAIN, EBS_MARK_BEGIN, .name = "parse");
    ADD(batch->marks, ebs_mark, 2 * S, MAIN, .kind = EBS_MARK_END);
    finish(writer, batch, 10 * S, EBS_STOP_NOT_YET);

    batch = begin("unlock", NULL, 1);
    ADD(batch->held_stacks, uint32_t, 3);
    add_thread(batch, CHILD, CHILD, EBS_NO_TIME);
    ADD(batch->mappings, ebs_recorded_mapping, 11 * S, EBS_SPACE_COPIED, CHILD, .other = MAIN);
    ADD(batch->mappings, ebs_recorded_mapping, 15 * S, .kind = EBS_SPACE_EMPTIED, .process = CHILD);
    ADD(batch->variables, ebs_variable, 0, MAIN, 0, LOCK - 8, 40, 0x4038, "mutex");
    ADD(batch->samples, ebs_sample, 12 * S, 1, CHILD, 5, 0, 0,
        ebs_batch_fields(batch, &all_fields));
    ADD(batch->transitions, ebs_transition, 13 * S, WORKER, MAIN, 4, -1, .kind = EBS_WOKEN);
    ADD(batch->transitions, ebs_transition, 14 * S, MAIN, EBS_IDLE, 3, 0, .kind = EBS_BLOCKED);
    ADD(batch->counts, ebs_recorded_count, 10 * S, 20 * S, 1, WORKER, -1, 2, 77, 1000, 400);
    finish(writer, batch, 20 * S, EBS_STOP_NOT_YET);

    batch = begin("named_late", "other", 0);
    ADD(batch->late_names, ebs_late_name, 1, 0, 1, 7, "late.js");
    ADD(batch->transitions, ebs_transition, 21 * S, WORKER, EBS_NONE, EBS_NONE, 1,
        .kind = EBS_SWITCHED_IN);
    ADD(batch->marks, ebs_mark, 22 * S, MAIN, .kind = EBS_MARK_END);
    finish(writer, batch, 30 * S, EBS_STOP_DURATION);
}

static ebs_result *open_descriptor(int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    ebs_result *result;
    assert_ok(ebs_result_open(path, &result));
    ck_assert(result->complete);
    return result;
}

static ebs_result *open_made(bool drop_first)
{
    g_autoptr(ebs_setup) setup = ebs_setup_new();
    g_array_append_vals(setup->online_cpus, (int[]){0, 1}, 2);
    g_array_append_vals(setup->cpus, (int[]){0, 1}, 2);
    ADD(setup->events, ebs_recorded_event, .name = g_strdup("loads"), .fields = all_fields.present,
        .attr = g_bytes_new("\1\0\377", 3));
    ADD(setup->events, ebs_recorded_event, .name = g_strdup("stores"), .counted_only = true);
    setup->has_switches = setup->has_switch_stacks = true;
    setup->has_waker_stacks = setup->has_wait_addresses = true;
    ebs_autoclose int fd = memfd_create("result", 0);
    g_autoptr(ebs_writer) writer = NULL;
    assert_ok(ebs_writer_new(fd, setup, &writer));
    write_segments(writer);
    g_autoptr(ebs_result) whole = open_descriptor(fd);
    if (!drop_first)
        return g_steal_pointer(&whole);

    const ebs_segment *segments = (const ebs_segment *)ebs_result_segments(whole)->data;
    enum {
        HEADER = 36
    };
    g_autofree char *bytes = g_malloc(whole->file_size);
    ck_assert_int_eq(pread(fd, bytes, whole->file_size, 0), whole->file_size);
    ebs_autoclose int rest = memfd_create("rest", 0);
    ck_assert_int_gt(write(rest, bytes, segments[0].start - HEADER), 0);
    ck_assert_int_gt(write(rest, bytes + segments[1].start - HEADER,
                           whole->file_size - segments[1].start + HEADER),
                     0);
    return open_descriptor(rest);
}

static const char *leaf_name(const ebs_result *result, uint32_t stack)
{
    const ebs_frame *frame = ebs_result_frame(result, ebs_result_stack(result, stack)->frame);
    return ebs_result_function(result, frame->function)->name;
}

typedef struct {
    ebs_result *result;
    GString *seen;
} notes;

static int tid_of(const notes *self, uint32_t thread)
{
    return ebs_result_thread(self->result, thread)->tid - 100;
}

static void check_sample(void *context, const ebs_sample *sample)
{
    const notes *self = context;
    const ebs_result *result = self->result;
    g_string_append_printf(self->seen, "%d in %s;", tid_of(self, sample->thread),
                           leaf_name(result, sample->stack));
    const ebs_sample_fields *fields = sample->fields;
    ck_assert_mem_eq(&fields->flags, &all_fields.flags, 8 * sizeof(uint64_t));
    ck_assert(fields->branch_count == 2 && fields->counters[0].value == UINT64_MAX);
    const ebs_frame *from = ebs_result_frame(result, fields->branches[0].from);
    const ebs_frame *to = ebs_result_frame(result, fields->branches[0].to);
    ck_assert(fields->branches[0].cycles == 17);
    g_string_append_printf(self->seen, "%s:%u to %s:%u", from->file, from->line, to->file,
                           to->line);

    uint32_t child = sample->thread, parent = child - (CHILD - MAIN);
    ck_assert_uint_eq(ebs_result_mapping_of(result, child, 12 * S, fields->branches[0].from)->bias,
                      BIAS);
    ck_assert_str_eq(ebs_result_mapping_at(result, child, 12 * S, LOCK)->path, "/app");
    ck_assert_ptr_null(ebs_result_mapping_at(result, child, 16 * S, LOCK));
    ck_assert_ptr_null(ebs_result_mapping_at(result, parent, 16 * S, BIAS + 0x5000));
    ck_assert_str_eq(ebs_result_variable_at(result, parent, 12 * S, LOCK)->name, "mutex");
    ck_assert_ptr_null(ebs_result_variable_at(result, parent, 12 * S, LOCK + 32));
}

static void check_samples(bool dropped)
{
    g_autoptr(ebs_result) result = open_made(dropped);
    g_autoptr(GString) seen = g_string_new(NULL);
    ebs_result_scan_samples(result, 10 * S, INT64_MAX, check_sample, &(notes){result, seen});
    ck_assert_str_eq(seen->str, "3 in named_late;late.js:7 to app.py:12");
    ck_assert_uint_eq(result->totals.samples, 2 - dropped);
    ck_assert_uint_eq(result->threads->len, 4 - dropped);
    ck_assert_str_eq(ebs_result_thread(result, MAIN - dropped)->command_line, "./app --fast");
    ck_assert_uint_eq(ebs_result_thread(result, WORKER - dropped)->process, MAIN - dropped);
    ck_assert_int_eq(result->sampling_start_ns, dropped ? 10 * S : 0);
    ck_assert_uint_eq(ebs_result_event(result, 0)->fields, all_fields.present);
    ck_assert_mem_eq(g_bytes_get_data(ebs_result_event(result, 0)->attr, NULL), "\1\0\377", 3);
}

START_TEST(fields_mappings_and_late_names_read_back)
{
    check_samples(false);
    check_samples(true);
}
END_TEST

static void note_wait(void *context, const ebs_span *span)
{
    const notes *self = context;
    if (span->kind != EBS_SPAN_WAITING)
        return;
    g_string_append_printf(self->seen, "%d in %s", tid_of(self, span->thread),
                           leaf_name(self->result, span->stack));
    if (span->address == LOCK && span->uninterruptible)
        g_string_append_printf(self->seen, " until %d in %s;", tid_of(self, span->waker),
                               leaf_name(self->result, span->waker_stack));
}

static void check_waits(bool dropped)
{
    g_autoptr(ebs_result) result = open_made(dropped);
    for (int64_t from_ns = 0; from_ns < 21 * S; from_ns += 10 * S + EBS_TICK) {
        g_autoptr(GString) seen = g_string_new(NULL);
        ebs_result_scan_spans(result, from_ns, INT64_MAX, EBS_SPANS_CUT, note_wait,
                              &(notes){result, seen});
        ck_assert_str_eq(seen->str, "2 in lock until 1 in unlock;1 in main");
    }
}

START_TEST(a_wait_keeps_its_stacks_across_segments)
{
    check_waits(false);
    check_waits(true);
}
END_TEST

static void note_mark(void *context, const ebs_mark *mark)
{
    const notes *self = context;
    g_string_append_printf(self->seen, "%d%c%s%s@%d ", tid_of(self, mark->thread),
                           "+-!"[mark->kind], mark -> name, mark -> unseen ? "?" : "",
                           (int)(mark->time_ns / S));
}

static void note_count(void *context, const ebs_recorded_count *count)
{
    const notes *self = context;
    ck_assert(count->value == 77 && count->enabled_ns == 1000 && count->running_ns == 400);
    g_string_append_printf(self->seen, "%d,%d,%u", tid_of(self, count->thread), count->cpu,
                           count->repeat);
}

static void check_marks(bool dropped)
{
    g_autoptr(ebs_result) result = open_made(dropped);
    g_autoptr(GString) seen = g_string_new(NULL);
    ebs_result_scan_marks(result, 0, INT64_MAX, note_mark, &(notes){result, seen});
    ck_assert_str_eq(seen->str,
                     dropped ? "1+request?@1 1-@22 " : "1+request?@1 1+parse@1 1-@2 1-@22 ");
    g_string_truncate(seen, 0);
    ebs_result_scan_marks(result, 21 * S, INT64_MAX, note_mark, &(notes){result, seen});
    ebs_result_scan_counts(result, 15 * S, 16 * S, note_count, &(notes){result, seen});
    ck_assert_str_eq(seen->str, "1+request?@1 1-@22 2,-1,2");
}

START_TEST(open_regions_are_repeated_once_and_counts_read_back)
{
    check_marks(false);
    check_marks(true);
}
END_TEST

EBS_SUITE(segments, fields_mappings_and_late_names_read_back,
          a_wait_keeps_its_stacks_across_segments,
          open_regions_are_repeated_once_and_counts_read_back)
