/* Result files, through the reader and each analysis. An input that starts as a result does is
 * taken as it is; any other is packed into one (see unpacked.h). */
#include <sys/mman.h>

#include "analysis/profile/metrics.h"
#include "analysis/profile/rows.h"
#include "analysis/profile/shares.h"
#include "analysis/schedule/switch_list.h"
#include "analysis/schedule/thread_times.h"
#include "analysis/schedule/timeline.h"
#include "analysis/select/moment.h"
#include "analysis/waits/waits.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "result/addresses.h"
#include "result/chunk.h"
#include "result/fields.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/unpacked.h"

/* What comes before the next mark, which is skipped. */
static ebs_cursor take_until(ebs_cursor *input, const char *mark)
{
    const uint8_t *found = memmem(input->next, (size_t)(input->end - input->next), mark, MARK_SIZE);
    ebs_cursor part = {input->next, found ? found : input->end, input->broken};
    input->next = found ? found + MARK_SIZE : input->end;
    return part;
}

static ebs_chunk pack_chunk(ebs_packer *packer, ebs_cursor input)
{
    ebs_cursor header = take_until(&input, COLUMN_MARK);
    uint64_t kind = ebs_get(&header), first = ebs_get(&header), length = ebs_get(&header);
    ebs_chunk chunk = {.kind = (uint32_t)kind,
                       .first_ns = (int64_t)(first * EBS_TICK),
                       .offset = packer->output.size};
    if (kind == EBS_CHUNK_SEGMENT) {
        ebs_packer_add_segment_header(packer, chunk.first_ns);
        return chunk;
    }
    for (int i = 0; i < EBS_MAX_COLUMNS; i++)
        for (ebs_cursor column = take_until(&input, COLUMN_MARK); column.next < column.end;)
            ebs_put_byte(&packer->columns[i], *column.next++);
    ebs_packer_add_chunk(packer, (ebs_chunk_kind)kind, (int64_t)(first * EBS_TICK),
                         (int64_t)((first + length) * EBS_TICK));
    return chunk;
}

static void write_result(int fd, const uint8_t *data, size_t size)
{
    static ebs_packer packer;
    g_autoptr(GArray) chunks = g_array_new(FALSE, FALSE, sizeof(ebs_chunk));
    if (size < 4 || memcmp(data, "\211EBS", 4) != 0) {
        bool broken = false;
        packer.output.size = 0;
        ebs_packer_add_file_header(&packer);
        for (ebs_cursor input = {data, data + size, &broken}; input.next < input.end;) {
            ebs_chunk chunk = pack_chunk(&packer, take_until(&input, CHUNK_MARK));
            g_array_append_val(chunks, chunk);
        }
        data = packer.output.bytes;
        size = packer.output.size;
    }
    REQUIRE(write(fd, data, size) == (ssize_t)size);
    const ebs_chunk *segment = NULL;
    EBS_EACH(const ebs_chunk, chunk, chunks) {
        if (chunk->kind == EBS_CHUNK_SEGMENT)
            segment = chunk;
        else if (chunk->kind == EBS_CHUNK_SUMMARY && segment)
            ebs_link_summary(fd, segment->offset, segment->first_ns, chunk->offset);
    }
}

static void check_stack(const ebs_result *result, uint32_t stack)
{
    REQUIRE(stack < result->stacks->len);
    uint32_t frames[EBS_MAX_DEPTH], root;
    for (size_t depth = ebs_result_unfold(result, stack, frames, &root); depth; depth--) {
        REQUIRE(frames[depth - 1] < result->frames->len);
        uint32_t function = ebs_result_frame(result, frames[depth - 1])->function;
        REQUIRE(function < result->functions->len);
        REQUIRE(ebs_result_function(result, function)->name);
        REQUIRE(ebs_result_function(result, function)->module < result->modules->len);
    }
}

static void check_thread(const ebs_result *result, uint32_t id)
{
    REQUIRE(!ebs_is_thread_id(id) || id < result->threads->len);
}

static void check_sample(void *context, const ebs_sample *sample)
{
    const ebs_result *result = context;
    REQUIRE(sample->thread < result->threads->len && sample->event < result->setup->events->len);
    check_stack(result, sample->stack);
    uint32_t process = ebs_result_thread(result, sample->thread)->process;
    ebs_result_mapping_of(result, process, sample->time_ns,
                          ebs_result_stack(result, sample->stack)->frame);
    const ebs_sample_fields *fields = sample->fields;
    if (!fields)
        return;
    for (uint32_t i = 0; i < fields->branch_count; i++)
        REQUIRE(MAX(fields->branches[i].from, fields->branches[i].to) < result->frames->len);
    for (uint32_t i = 0; i < fields->counter_count; i++)
        REQUIRE(fields->counters[i].event < result->setup->events->len);
    const ebs_variable *variable =
        ebs_result_variable_at(result, process, sample->time_ns, fields->data_address);
    REQUIRE(!variable || variable->module < result->modules->len);
}

static void check_mark(void *context, const ebs_mark *mark)
{
    check_thread(context, mark->thread);
    REQUIRE(mark->name && mark->kind <= EBS_MARK_INSTANT);
}

static void check_count(void *context, const ebs_recorded_count *count)
{
    const ebs_result *result = context;
    check_thread(result, count->thread);
    REQUIRE(count->event < result->setup->events->len);
}

static void check_span(void *context, const ebs_span *span)
{
    const ebs_result *result = context;
    REQUIRE(span->thread < result->threads->len && span->start_ns <= span->end_ns);
    check_thread(result, span->next_thread);
    check_thread(result, span->waker);
    if (span->stack != EBS_NONE)
        check_stack(result, span->stack);
    if (span->waker_stack != EBS_NONE)
        check_stack(result, span->waker_stack);
}

static void check_switch(void *context, const ebs_switch *row)
{
    const ebs_result *result = context;
    REQUIRE(row->thread < result->threads->len);
    check_thread(result, row->next_thread);
    check_thread(result, row->waker);
}

/* The reader promises that every ID it hands out is in its table. */
static bool read_result(const char *path)
{
    g_autoptr(ebs_result) result = NULL;
    if (!succeeds(ebs_result_open(path, &result)))
        return false;
    EBS_EACH(ebs_thread, thread, result->threads) {
        REQUIRE(thread->process < result->threads->len && thread->name && thread->label);
        check_thread(result, thread->parent);
    }
    ebs_result_verify(result);
    ebs_result_scan_samples(result, 0, INT64_MAX, check_sample, result);
    ebs_result_scan_spans(result, 0, EBS_FOREVER, EBS_SPANS_CUT, check_span, result);
    ebs_result_scan_marks(result, 0, EBS_FOREVER, check_mark, result);
    ebs_result_scan_counts(result, 0, EBS_FOREVER, check_count, result);
    g_free(ebs_format_moment(result->setup, result->totals.time_ns, 3));
    return true;
}

static void work_out_figures(void *context, const ebs_row *row)
{
    const ebs_profile *profile = context;
    ebs_profile_error_pct(profile, row->sums, 0);
    EBS_EACH(ebs_series_metric, metric, profile->metrics)
        ebs_profile_metric(profile, row->sums, metric, true);
}

static void report(ebs_selection *selection, GRand *choices)
{
    static const char *const events[] = {NULL,      NULL,   "switches",
                                         "off-cpu", "wall", "critical-path"};
    static const unsigned groups[] = {0, EBS_BY_THREAD, EBS_BY_PROCESS | EBS_BY_CPU,
                                      EBS_BY_HOST | EBS_BY_RANK};
    ebs_query query = {.keys = EBS_BY_FUNCTION};
    query.keys |= groups[g_rand_int(choices) % G_N_ELEMENTS(groups)];
    query.shape = g_rand_int(choices) % (EBS_BOTTOM_UP + 1);
    query.event = events[g_rand_int(choices) % G_N_ELEMENTS(events)];
    query.imbalance = query.keys == EBS_BY_FUNCTION && query.shape == EBS_FLAT;
    g_autoptr(ebs_profile) profile = NULL;
    if (!succeeds(ebs_profile_new(selection, &query, &profile)))
        return;
    g_autoptr(ebs_rows) rows = NULL;
    REQUIRE(succeeds(ebs_rows_new(profile, &(ebs_row_choice){.any_series = true}, &rows)));
    REQUIRE(succeeds(ebs_rows_visit(rows, work_out_figures, profile)));
}

static void check_row(void *context G_GNUC_UNUSED, const ebs_timeline_row *row)
{
    REQUIRE(row->recorded_ns > 0);
}

static void follow_threads(ebs_selection *selection, GRand *choices)
{
    static const char *const keys[] = {"thread", "process", "host", "cpu", "thread,cpu"};
    ebs_timeline_request request = {.most_intervals = 20};
    REQUIRE(succeeds(ebs_parse_grouping(keys[g_rand_int(choices) % G_N_ELEMENTS(keys)],
                                        EBS_SCHEDULE_KEYS, &request.grouping)));
    ebs_caveats caveats = {0};
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ebs_thread_times));
    if (!(request.grouping & EBS_BY_CPU))
        succeeds(ebs_sum_thread_times(selection, request.grouping, true, &caveats, rows));
    g_autoptr(ebs_timeline) timeline = NULL;
    if (succeeds(ebs_timeline_new(selection, &request, &caveats, &timeline)))
        ebs_timeline_visit(timeline, check_row, NULL);
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_caveats_explain(&caveats, selection, notices);
    g_autoptr(ebs_view) view = NULL;
    if (succeeds(ebs_selection_open(selection, 0, &view)))
        succeeds(ebs_view_list_switches(view, &(ebs_switch_choice){.limit = UINT64_MAX}, notices,
                                        check_switch, view->result));
    g_auto(ebs_waits) waits = {0};
    succeeds(ebs_waits_find(selection, &(ebs_waits_request){0}, &waits));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ebs_autoclose int fd = memfd_create("result", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    write_result(fd, data, size);
    if (!read_result(path))
        return 0;
    /* One question of each kind for each input; its size chooses which. */
    g_autoptr(GRand) choices = g_rand_new_with_seed((guint32)size);
    ebs_filter filters[] = {
        {0}, {0}, {.from = "1ms", .to = "0.6"}, {.cpus = (char *[]){"0", NULL}}};
    g_autoptr(ebs_selection) selection = NULL;
    if (!succeeds(ebs_selection_new((const char *[]){path, NULL},
                                    &filters[g_rand_int(choices) % G_N_ELEMENTS(filters)],
                                    &selection)))
        return 0;
    report(selection, choices);
    follow_threads(selection, choices);
    return 0;
}
