/* A schedule small enough to work out on paper, in milliseconds:
 *
 *   thread 0  runs on CPU 0 from 0 to 30, waits until woken at 60, and runs from 70 to 100;
 *             after the pause, it runs from 200 until CPU 0 loses its records from 250 to 300
 *   thread 1  is born at 10 and runs on CPU 1 for a quarter of each millisecond until 50; it then
 *             runs on CPU 2, outside the mask, and ends at 80
 */

#include <stdio.h>

#include "analysis/schedule/thread_times.h"
#include "analysis/schedule/timeline.h"
#include "base/units.h"
#include "result/writer.h"
#include "tests/unit/suite.h"

#define MS(ms) ((int64_t)((ms)*EBS_MS))
#define assert_near(a, b) ck_assert_double_eq_tol(a, b, 1e-6)

static void add(ebs_batch *batch, double ms, uint32_t thread, ebs_transition_kind kind, int cpu)
{
    ebs_transition transition = {MS(ms), thread, EBS_NONE, EBS_NONE, (int16_t)cpu, .kind = kind};
    g_array_append_val(batch->transitions, transition);
}

static ebs_batch *schedule(void)
{
    ebs_batch *batch = ebs_batch_new();
    const ebs_thread threads[] = {
        {0, 700, 700, 0, EBS_NONE, "main", .start_ns = EBS_NO_TIME, .end_ns = EBS_NO_TIME,
         .unrecorded_cpu_ns = MS(500)},
        {1, 700, 701, 0, 0, "a,b", .start_ns = MS(10), .end_ns = MS(80)},
    };
    g_array_append_vals(batch->threads, threads, 2);
    add(batch, 0, 0, EBS_FOUND_RUNNING, 0);
    for (int ms = 10; ms < 50; ms++) {
        if (ms == 30)
            add(batch, 30, 0, EBS_BLOCKED, 0);
        add(batch, ms, 1, EBS_SWITCHED_IN, 1);
        add(batch, ms + 0.25, 1, EBS_PREEMPTED, 1);
    }
    add(batch, 50, 1, EBS_SWITCHED_IN, 2);
    add(batch, 60, 0, EBS_WOKEN, -1);
    add(batch, 70, 0, EBS_SWITCHED_IN, 0);
    add(batch, 80, 1, EBS_EXITED, 2);
    add(batch, 100, 0, EBS_LEFT_RECORD, -1);
    add(batch, 200, 0, EBS_FOUND_RUNNING, 0);
    add(batch, 300, 0, EBS_LEFT_RECORD, -1);
    g_array_append_vals(batch->windows, ((ebs_window[]){{0, MS(100)}, {MS(200), MS(300)}}), 2);
    g_array_append_vals(batch->gaps, &((ebs_gap){EBS_LOST_SWITCHES, 0, MS(250), MS(300), 9}), 1);
    batch->totals.time_ns = MS(300);
    batch->totals.stolen_ns = MS(20);
    batch->totals.stop_reason = EBS_STOP_DURATION;
    return batch;
}

static ebs_error *select_schedule(ebs_filter filter, ebs_selection **selection)
{
    /* The file has no name, and lasts as long as the test's process. */
    static char *path;
    if (!path) {
        FILE *file = tmpfile();
        path = g_strdup_printf("/proc/self/fd/%d", fileno(file));
        g_autoptr(ebs_setup) setup = ebs_setup_new();
        g_array_append_vals(setup->cpus, ((int[]){0, 1}), 2);
        g_array_append_vals(setup->online_cpus, ((int[]){0, 1, 2}), 3);
        setup->has_switches = setup->has_wakers = setup->has_lifetimes = true;
        g_autoptr(ebs_writer) writer = NULL;
        g_autoptr(ebs_batch) batch = schedule();
        assert_ok(ebs_writer_new(fileno(file), setup, &writer));
        assert_ok(ebs_writer_write(writer, batch));
    }
    return ebs_selection_new((const char *[]){path, NULL}, &filter, selection);
}

static GArray *thread_times(ebs_filter filter, const char *by)
{
    g_autoptr(ebs_selection) selection = NULL;
    ebs_key_set grouping;
    assert_ok(select_schedule(filter, &selection));
    assert_ok(ebs_parse_grouping(by, ~0, &grouping));
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ebs_thread_times));
    assert_ok(ebs_sum_thread_times(selection, grouping, true, &(ebs_caveats){0}, rows));
    /* The labels go with the selection. */
    for (guint i = 0; i < rows->len; i++) {
        ebs_thread_times *row = &g_array_index(rows, ebs_thread_times, i);
        row->parent_label = g_intern_string(row->parent_label);
    }
    return rows;
}

static void assert_states(const GArray *rows, guint index, const double *ms)
{
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        ck_assert_int_eq(g_array_index(rows, ebs_thread_times, index).ns[state], MS(ms[state]));
}

START_TEST(each_threads_time_falls_into_states)
{
    g_autoptr(GArray) rows = thread_times((ebs_filter){0}, "thread");
    const ebs_thread_times *times = (ebs_thread_times *)rows->data;
    ck_assert_int_eq(rows->len, 2);
    assert_states(rows, 0, (double[]){110, 30, 0, 10, 0, 50});
    assert_states(rows, 1, (double[]){10, 0, 30, 0, 30, 0});
    ck_assert_int_eq(times[0].since_start_ns, MS(610));
    ck_assert_int_eq(times[1].since_start_ns, MS(40));
    ck_assert(times[0].switches == 1 && times[0].preemptions == 0);
    ck_assert(times[1].switches == 40 && times[1].preemptions == 40);
    ck_assert_str_eq(times[1].parent_label, "700.1");

    g_autoptr(GArray) processes = thread_times((ebs_filter){0}, "process");
    ck_assert_int_eq(processes->len, 1);
    assert_states(processes, 0, (double[]){120, 30, 30, 10, 30, 50});
}
END_TEST

START_TEST(filters_cut_the_states_but_not_the_time_since_start)
{
    g_autoptr(GArray) rows = thread_times((ebs_filter){.from = "20ms", .to = "65ms"}, "thread");
    assert_states(rows, 0, (double[]){10, 30, 0, 5, 0, 0});
    ck_assert_int_eq(g_array_index(rows, ebs_thread_times, 0).since_start_ns, MS(610));
    ck_assert_int_eq(g_array_index(rows, ebs_thread_times, 1).switches, 30);

    const ebs_filter second[] = {
        {.threads = (char *[]){"a,b", NULL}},
        {.threads = (char *[]){"701", NULL}},
        {.threads = (char *[]){"701.1, 701", NULL}, .pids = (char *[]){"700", NULL}},
        {.cpus = (char *[]){"1-5", NULL}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(second); i++) {
        g_autoptr(GArray) chosen = thread_times(second[i], "thread");
        ck_assert_int_eq(chosen->len, 1);
        ck_assert_int_eq(g_array_index(chosen, ebs_thread_times, 0).group.tid, 701);
    }
}
END_TEST

static void keep_row(void *context, const ebs_timeline_row *row)
{
    g_array_append_vals(context, row, 1);
}

/* The rows of the `series`th series, at 100 ms. Their `series` is not valid. */
static GArray *timeline_rows(const char *by, guint series)
{
    g_autoptr(ebs_selection) selection = NULL;
    g_autoptr(ebs_timeline) timeline = NULL;
    ebs_timeline_request request = {.interval_ns = MS(100)};
    assert_ok(select_schedule((ebs_filter){0}, &selection));
    assert_ok(ebs_parse_grouping(by, ~0, &request.grouping));
    assert_ok(ebs_timeline_new(selection, &request, &(ebs_caveats){0}, &timeline));
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ebs_timeline_row));
    ebs_timeline_visit(timeline, keep_row, rows);
    for (guint i = rows->len; i-- > 0;)
        if (g_array_index(rows, ebs_timeline_row, i).series !=
            &g_array_index(timeline->series, ebs_series, series))
            g_array_remove_index(rows, i);
    return rows;
}

START_TEST(a_pause_has_no_row_and_a_loss_is_unknown)
{
    g_autoptr(GArray) rows = timeline_rows("thread", 0);
    const ebs_timeline_row *row = (ebs_timeline_row *)rows->data;
    ck_assert_int_eq(rows->len, 2);
    assert_near(row[0].pct[EBS_STATE_RUNNING], 60);
    assert_near(row[0].pct[EBS_STATE_WAITING], 30);
    assert_near(row[0].pct[EBS_STATE_RUNNABLE], 10);
    ck_assert_int_eq(row[1].time_ns, MS(200));
    assert_near(row[1].pct[EBS_STATE_RUNNING], 50);
    assert_near(row[1].pct[EBS_STATE_UNKNOWN], 50);
}
END_TEST

START_TEST(a_cpu_has_an_average_and_a_busiest_millisecond)
{
    g_autoptr(GArray) first = timeline_rows("cpu", 0);
    const ebs_timeline_row *row = (ebs_timeline_row *)first->data;
    assert_near(row[0].average_pct, 60);
    assert_near(row[0].maximum_pct, 100);
    assert_near(row[1].average_pct, 100);
    assert_near(row[1].pct[EBS_STATE_UNKNOWN], 50);

    g_autoptr(GArray) second = timeline_rows("cpu", 1);
    row = (ebs_timeline_row *)second->data;
    assert_near(row[0].average_pct, 10);
    assert_near(row[0].maximum_pct, 25);
    assert_near(row[1].maximum_pct, 0);
}
END_TEST

START_TEST(a_thread_splits_among_its_cpus)
{
    g_autoptr(GArray) inside = timeline_rows("thread,cpu", 1);
    g_autoptr(GArray) outside = timeline_rows("thread,cpu", 2);
    assert_near(g_array_index(inside, ebs_timeline_row, 0).pct[EBS_STATE_RUNNING], 10);
    assert_near(g_array_index(outside, ebs_timeline_row, 0).pct[EBS_STATE_OUTSIDE], 30);
}
END_TEST

START_TEST(pauses_losses_and_stolen_time_are_told)
{
    g_autoptr(ebs_selection) selection = NULL;
    g_autoptr(ebs_view) view = NULL;
    assert_ok(select_schedule((ebs_filter){0}, &selection));
    assert_ok(ebs_selection_open(selection, 0, &view));
    ebs_caveats caveats = {0};
    ebs_caveats_add(&caveats, 0, view);
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_caveats_explain(&caveats, selection, notices);
    ck_assert_int_eq(notices->len, 3);
    ck_assert(strstr(notices->pdata[0], "from 0.100s to 0.200s"));
    ck_assert(strstr(notices->pdata[1], "9 records were lost"));
    ck_assert(strstr(notices->pdata[2], "stole 0.02s"));
}
END_TEST

EBS_SUITE(timeline, each_threads_time_falls_into_states,
          filters_cut_the_states_but_not_the_time_since_start,
          a_pause_has_no_row_and_a_loss_is_unknown, a_cpu_has_an_average_and_a_busiest_millisecond,
          a_thread_splits_among_its_cpus, pauses_losses_and_stolen_time_are_told)
