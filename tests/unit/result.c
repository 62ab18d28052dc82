#include <glib/gstdio.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "result/spans.h"
#include "result/writer.h"
#include "tests/unit/suite.h"

enum {
    THREADS = 5,
    STACKS = 40,
    BATCHES = 6,
    STEPS = 3000,
    CPUS = 3
};

typedef struct {
    int fd;
    char path[32];
    GArray *samples;
    int64_t end_ns;
} made_result;

static ebs_writer *start_result(made_result *made)
{
    made->fd = memfd_create("result", 0);
    g_snprintf(made->path, sizeof made->path, "/proc/self/fd/%d", made->fd);
    made->samples = g_array_new(FALSE, FALSE, sizeof(ebs_sample));
    g_autoptr(ebs_setup) setup = ebs_setup_new();
    setup->host = g_strdup("node\xff");
    g_array_append_vals(setup->online_cpus, (int[]){0, 1, 2}, CPUS);
    g_array_append_vals(setup->cpus, (int[]){0, 1}, 2);
    ebs_recorded_event event = {.name = g_strdup("cycles"), .calibrated = true};
    g_array_append_val(setup->events, event);
    ebs_writer *writer;
    assert_ok(ebs_writer_new(made->fd, setup, &writer));
    return writer;
}

static void clear_made(made_result *made)
{
    ebs_close(&made->fd);
    g_array_unref(made->samples);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(made_result, clear_made)

static void add_tables(ebs_batch *batch)
{
    g_array_append_val(batch->modules, ((ebs_module){.path = "/lib/libz.so", .build_id = "ab12"}));
    g_array_append_val(batch->functions, ((ebs_function){0, true, "inflate", 0x1000}));
    g_array_append_val(batch->functions, ((ebs_function){0, false, NULL, 0x2f40}));
    for (uint32_t i = 0; i < STACKS; i++) {
        g_array_append_val(batch->frames, ((ebs_frame){i % 2, .address = 0x3000 + i}));
        g_array_append_val(batch->stacks, ((ebs_stack_node){i % 5 ? i + 2 : i % 3, i}));
    }
    for (uint32_t id = 0; id < THREADS; id++) {
        ebs_thread thread = {.id = id,
                             .pid = 700,
                             .tid = id ? 701 : 700,
                             .parent = id ? 0 : EBS_NONE,
                             .name = "t",
                             .end_ns = EBS_NO_TIME};
        g_array_append_val(batch->threads, thread);
    }
}

static void add_transition(ebs_batch *batch, int64_t ns, uint32_t thread, ebs_transition_kind kind,
                           int cpu)
{
    ebs_transition transition = {ns, thread, 0, EBS_NONE, (int16_t)cpu, .kind = (uint8_t)kind};
    g_array_append_val(batch->transitions, transition);
}

static void write_batch(ebs_writer *writer, ebs_batch *batch, int64_t ns, bool last)
{
    g_array_append_val(batch->windows, ((ebs_window){0, ns}));
    batch->totals.time_ns = ns;
    batch->totals.stop_reason = last ? EBS_STOP_DURATION : EBS_STOP_NOT_YET;
    assert_ok(ebs_writer_write(writer, batch));
}

/* Each thread goes round in, out and woken at random moments. */
static void make_random(made_result *made)
{
    static const ebs_transition_kind cycle[] = {EBS_WOKEN, EBS_SWITCHED_IN, EBS_PREEMPTED,
                                                EBS_SWITCHED_IN, EBS_BLOCKED};
    g_autoptr(ebs_writer) writer = start_result(made);
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    size_t steps[THREADS] = {0};
    int64_t ns = 0;
    for (int b = 0; b < BATCHES; b++) {
        g_autoptr(ebs_batch) batch = ebs_batch_new();
        if (b == 0)
            add_tables(batch);
        for (uint32_t id = 0; b == 0 && id < THREADS; id++)
            add_transition(batch, 0, id, EBS_FOUND_WAITING, -1);
        for (int i = 0; i < STEPS; i++) {
            ns += EBS_TICK * g_rand_int_range(random, 1, 5000);
            uint32_t thread = g_rand_int(random) % (i % 700 ? THREADS - 1 : THREADS);
            add_transition(batch, ns, thread, cycle[steps[thread]++ % G_N_ELEMENTS(cycle)],
                           (int)thread % CPUS);
            ebs_sample sample = {ns,     1 + g_rand_int(random) % 3,
                                 thread, EBS_ROOT_COUNT + g_rand_int(random) % STACKS,
                                 0,      .cpu = i % 2};
            g_array_append_val(batch->samples, sample);
            g_array_append_val(made->samples, sample);
        }
        write_batch(writer, batch, ns += EBS_TICK, b == BATCHES - 1);
    }
    made->end_ns = ns;
}

static void collect_sample(void *context, const ebs_sample *sample)
{
    g_array_append_vals(context, sample, 1);
}

static void collect_span(void *context, const ebs_span *span)
{
    g_array_append_vals(context, span, 1);
}

static GArray *spans_of(ebs_result *result, int64_t from, int64_t to, ebs_span_ends ends)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(ebs_span));
    ebs_result_scan_spans(result, from, to, ends, collect_span, spans);
    return spans;
}

START_TEST(everything_reads_back)
{
    g_auto(made_result) made = {0};
    make_random(&made);
    g_autoptr(ebs_result) result = NULL;
    assert_ok(ebs_result_open(made.path, &result));
    ck_assert(result->complete);
    ck_assert_str_eq(result->setup->host, "node\uFFFD");
    ck_assert_str_eq(ebs_result_function(result, 1)->name, "libz.so+0x2f40");
    ck_assert_uint_eq(ebs_result_frame(result, 7)->address, 0x3007);
    ck_assert_str_eq(ebs_result_thread(result, 2)->label, "701.2");
    ck_assert_int_eq(result->sampling_end_ns, made.end_ns);

    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(ebs_sample));
    ebs_result_scan_samples(result, 0, INT64_MAX, collect_sample, samples);
    ck_assert_uint_eq(samples->len, made.samples->len);
    ck_assert(memcmp(samples->data, made.samples->data, samples->len * sizeof(ebs_sample)) == 0);
    ebs_totals stored = result->totals;
    ebs_result_verify(result);
    ck_assert_uint_eq(stored.complete_stacks, result->totals.complete_stacks);
    ck_assert_uint_eq(stored.events[0].estimated, result->totals.events[0].estimated);
}
END_TEST

static uint64_t digest(const GArray *spans, int64_t from, int64_t to)
{
    uint64_t sum = 0;
    for (guint i = 0; i < spans->len; i++) {
        const ebs_span *span = &g_array_index(spans, ebs_span, i);
        if (span->start_ns < to && span->end_ns >= from)
            sum += (uint64_t)(span->start_ns * 3 + span->end_ns * 5) * (span->thread + 1) +
                   (uint64_t)span->woken_ns * 7 + span->kind + span->leave;
    }
    return sum;
}

START_TEST(a_scan_from_the_middle_gives_the_same_spans)
{
    g_auto(made_result) made = {0};
    make_random(&made);
    g_autoptr(ebs_result) result = NULL;
    assert_ok(ebs_result_open(made.path, &result));
    g_autoptr(GArray) all = spans_of(result, 0, INT64_MAX, EBS_SPANS_CUT);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 40; i++) {
        int64_t from = (int64_t)g_rand_double_range(random, 0, 0.99 * (double)made.end_ns),
                to = from + EBS_MS;
        g_autoptr(GArray) finished = spans_of(result, from, to, EBS_SPANS_FINISHED);
        ck_assert_uint_eq(digest(finished, 0, INT64_MAX), digest(all, from, to));
        g_autoptr(GArray) cut = spans_of(result, from, to, EBS_SPANS_CUT);
        int64_t covered = 0;
        for (guint j = 0; j < cut->len; j++)
            covered += MIN(g_array_index(cut, ebs_span, j).end_ns, to) -
                       MAX(g_array_index(cut, ebs_span, j).start_ns, from);
        ck_assert_int_eq(covered, THREADS * EBS_MS);
    }
}
END_TEST

START_TEST(a_gap_makes_spans_unknown)
{
    g_auto(made_result) made = {0};
    g_autoptr(ebs_writer) writer = start_result(&made);
    g_autoptr(ebs_batch) batch = ebs_batch_new();
    add_tables(batch);
    add_transition(batch, 0, 0, EBS_FOUND_RUNNING, 0);
    add_transition(batch, 0, 1, EBS_FOUND_RUNNING, 1);
    add_transition(batch, 0, 2, EBS_FOUND_WAITING, -1);
    add_transition(batch, 5000, 1, EBS_SWITCHED_IN, 2);
    g_array_append_val(batch->gaps, ((ebs_gap){EBS_LOST_SWITCHES, 1, 2000, 3000, 9}));
    write_batch(writer, batch, 9000, true);
    g_autoptr(ebs_result) result = NULL;
    assert_ok(ebs_result_open(made.path, &result));
    g_autoptr(GArray) spans = spans_of(result, 0, INT64_MAX, EBS_SPANS_CUT);
    int64_t times[3][EBS_SPAN_UNKNOWN + 1] = {0};
    for (guint i = 0; i < spans->len; i++) {
        const ebs_span *span = &g_array_index(spans, ebs_span, i);
        times[span->thread][span->kind] += span->end_ns - span->start_ns;
    }
    const int64_t expected[3][EBS_SPAN_UNKNOWN + 1] = {
        {9000}, {2000, 4000, 0, 0, 3000}, {0, 0, 2000, 0, 7000}};
    ck_assert_mem_eq(times, expected, sizeof times);
}
END_TEST

START_TEST(small_multiplexed_weights_are_not_biased)
{
    g_auto(made_result) made = {0};
    g_autoptr(ebs_writer) writer = start_result(&made);
    g_autoptr(ebs_batch) batch = ebs_batch_new();
    add_tables(batch);
    for (int i = 0; i < 7000; i++)
        g_array_append_val(batch->samples,
                           ((ebs_sample){i * EBS_MS, 1, 0, EBS_ROOT_COUNT, 0, .cpu = 0}));
    batch->totals.events[0].running_fraction = 0.7;
    write_batch(writer, batch, 7 * EBS_SECOND, true);
    g_autoptr(ebs_result) result = NULL;
    assert_ok(ebs_result_open(made.path, &result));
    ck_assert_double_eq_tol((double)result->totals.events[0].estimated, 10000, 100);
}
END_TEST

START_TEST(a_cut_file_opens_up_to_its_last_whole_chunk)
{
    g_auto(made_result) made = {0};
    make_random(&made);
    uint64_t samples = made.samples->len;
    for (off_t size = lseek(made.fd, 0, SEEK_END) - 1; size > 1000; size -= 1777) {
        ck_assert_int_eq(ftruncate(made.fd, size), 0);
        g_autoptr(ebs_result) result = NULL;
        assert_ok(ebs_result_open(made.path, &result));
        ck_assert(!result->complete && result->warnings->len == 1);
        ck_assert_uint_eq(result->totals.samples % STEPS, 0);
        ck_assert(result->totals.samples == samples || result->totals.samples + STEPS == samples);
        samples = result->totals.samples;
    }
    ck_assert_uint_eq(samples, 0);
}
END_TEST

START_TEST(any_changed_byte_is_noticed)
{
    g_auto(made_result) made = {0};
    make_random(&made);
    off_t size = lseek(made.fd, 0, SEEK_END);
    for (off_t at = 0; at < size; at += 1 + at / 16) {
        uint8_t byte = 0;
        ck_assert(pread(made.fd, &byte, 1, at) == 1 &&
                  pwrite(made.fd, &(uint8_t){byte ^ 0x10}, 1, at) == 1);
        g_autoptr(ebs_result) result = NULL;
        g_autoptr(ebs_error) error = ebs_result_open(made.path, &result);
        if (!error) {
            ebs_result_verify(result);
            g_array_unref(spans_of(result, 0, INT64_MAX, EBS_SPANS_CUT));
            ck_assert_msg(!result->complete && result->warnings->len, "at byte %ld", (long)at);
        }
        ck_assert(pwrite(made.fd, &byte, 1, at) == 1);
    }
}
END_TEST

EBS_SUITE(result, everything_reads_back, a_scan_from_the_middle_gives_the_same_spans,
          a_gap_makes_spans_unknown, small_multiplexed_weights_are_not_biased,
          a_cut_file_opens_up_to_its_last_whole_chunk, any_changed_byte_is_noticed)
