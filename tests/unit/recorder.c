/* The orders of records that a live kernel gives only by chance. */
#include "base/units.h"
#include "result/addresses.h"
#include "result/spans.h"
#include "tests/unit/scripted_source.h"
#include "tests/unit/suite.h"

#define CODE 0x1000000

/* Process 10 runs /bin/sh on CPU 0 from time 0. */
static script *start_shell(ebs_recorder_options options)
{
    script *self = script_new();
    self->setup->has_wakers = true;
    script_start(self, options);
    ebs_recorder_add_held(self->recorder, 10, 0);
    script_exec(self, 0, 10, "sh");
    script_map(self, 0, 10, CODE, "/bin/sh");
    return self;
}

START_TEST(a_tid_that_is_used_again_is_another_thread_with_other_mappings)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_fork(run, 10, 20, 20, 10);
    script_switch(run, 20, 1, 0, 20);
    script_exec(run, 30, 20, "first");
    script_map(run, 30, 20, CODE, "/bin/first");
    script_sample(run, 40, 1, 20, CODE);
    script_exit(run, 50, 1, 20);
    script_switch(run, 60, 1, 20, 0);
    script_fork(run, 70, 20, 20, 10);
    script_sample(run, 80, 1, 20, CODE);
    script_finish(run, 100);
    ck_assert_str_eq(script_threads(run), "10.1 sh 0..\n20.1 first 10..60\n20.2 sh 70..\n");
    ck_assert_str_eq(script_samples(run), "20.1 /bin/first\n20.2 /bin/sh\n");
}
END_TEST

START_TEST(a_tid_can_be_used_again_before_its_last_switch)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_fork(run, 10, 20, 20, 10);
    script_switch(run, 20, 1, 0, 20);
    script_exit(run, 30, 1, 20);
    script_fork(run, 40, 20, 20, 10);
    script_switch(run, 50, 1, -1, 0); /* the first one's, which has given up its TID */
    script_switch(run, 60, 1, 0, 20);
    script_finish(run, 100);
    ck_assert_str_eq(script_spans(run, "20.1"), "waiting 10..20\nrunning 20..40\n");
    ck_assert_str_eq(script_spans(run, "20.2"), "waiting 40..60\nrunning 60..100\n");
}
END_TEST

START_TEST(a_repeated_fork_is_a_new_thread_only_after_a_loss)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_fork(run, 10, 20, 20, 10);
    script_fork(run, 11, 20, 20, 10);
    ebs_recorder_advance(run->recorder, 30 * EBS_US);
    ebs_recorder_loss(run->recorder, EBS_LOST_MAPPINGS, 1, 15 * EBS_US, 7);
    script_fork(run, 40, 20, 20, 10);
    script_fork(run, 41, 20, 20, 10);
    const ebs_result *result = script_finish(run, 100);
    ck_assert_str_eq(script_threads(run), "10.1 sh 0..\n20.1 sh 10..40\n20.2 sh 40..\n");
    ck_assert_uint_eq(result->totals.lost, 7);
    ck_assert_uint_eq(result->totals.lost_samples, 0);
}
END_TEST

START_TEST(a_thread_whose_fork_was_lost_is_adopted_into_its_process)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    ebs_decoded_sample sample = {
        .origin = script_origin(10, 1, 11), .ip = CODE, .mode = PERF_RECORD_MISC_USER};
    sample.origin.pid = 10;
    ebs_recorder_sample(run->recorder, &sample, 0, 1);
    script_finish(run, 100);
    ck_assert_str_eq(script_samples(run), "11.1 /bin/sh\n");
    ck_assert_str_eq(script_spans(run, "11.1"), "unknown 10..100\n");
}
END_TEST

START_TEST(lost_switches_leave_an_unknown_span)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    ebs_recorder_advance(run->recorder, 50 * EBS_US);
    ebs_recorder_loss(run->recorder, EBS_LOST_SWITCHES, 0, 20 * EBS_US, 3);
    script_switch(run, 60, 0, 0, 10);
    script_finish(run, 100);
    ck_assert_str_eq(script_spans(run, "10.1"), "running 0..20\nunknown 20..60\nrunning 60..100\n");
}
END_TEST

START_TEST(a_switch_that_two_openings_report_counts_once)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_switch(run, 20, 0, 10, 0);
    script_switch(run, 21, 0, 10, 0);
    script_switch(run, 60, 0, 0, 10);
    script_switch(run, 61, 0, 0, 10);
    script_finish(run, 100);
    ck_assert_str_eq(script_spans(run, "10.1"), "running 0..20\nwaiting 20..60\nrunning 60..100\n");
}
END_TEST

static void note_waker(void *waker, const ebs_span *span)
{
    if (span->thread == 0 && span->kind == EBS_SPAN_WAITING)
        *(uint32_t *)waker = span->waker;
}

START_TEST(what_an_exiting_task_does_without_its_tid_is_still_its_own)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_fork(run, 10, 20, 20, 10);
    script_switch(run, 20, 1, 0, 20);
    script_switch(run, 25, 0, 10, 0);
    script_exit(run, 30, 1, 20);
    script_sample(run, 35, 1, 20, CODE);
    script_sample(run, 38, 1, -1, CODE);
    ebs_sample_id nameless = script_origin(40, 1, -1);
    ebs_recorder_wakeup(run->recorder, &nameless, 10, false);
    script_switch(run, 50, 1, -1, 10);
    script_sample(run, 51, 1, -1, CODE);
    script_sample(run, 52, 0, 20, CODE);
    ebs_result *result = script_finish(run, 100);
    ck_assert_str_eq(script_threads(run), "10.1 sh 0..\n20.1 sh 10..50\n");
    ck_assert_str_eq(script_samples(run),
                     "20.1 /bin/sh\n20.1 [unknown]\n20.1 [unknown]\n20.1 [unknown]\n");
    uint32_t waker = EBS_NONE;
    ebs_result_scan_spans(result, 0, INT64_MAX, EBS_SPANS_FINISHED, note_waker, &waker);
    ck_assert_uint_eq(waker, 1);
}
END_TEST

START_TEST(a_second_thread_that_calls_exec_lives_on_as_the_process)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){0});
    script_fork(run, 10, 10, 11, 10);
    script_switch(run, 20, 1, 0, 11);
    script_exit(run, 30, 0, 10);
    script_exec(run, 40, 10, "next");
    script_sample(run, 50, 1, 10, CODE);
    script_finish(run, 100);
    ck_assert_str_eq(script_threads(run), "10.1 sh 0..40\n11.1 next 10..\n");
    ck_assert_str_eq(script_samples(run), "11.1 [unknown]\n");
}
END_TEST

START_TEST(records_of_strangers_are_passed_over_when_only_descendants_count)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){.descendants_only = true});
    script_fork(run, 10, 31, 31, 30);
    script_exec(run, 20, 31, "stranger");
    script_fork(run, 30, 20, 20, 10);
    script_finish(run, 100);
    ck_assert_str_eq(script_threads(run), "10.1 sh 0..\n20.1 sh 30..\n");
}
END_TEST

START_TEST(samples_are_kept_only_in_a_window_and_up_to_the_limit)
{
    g_autoptr(script) run = start_shell((ebs_recorder_options){.max_samples = 2});
    ck_assert(script_sample(run, 10, 0, 10, CODE));
    ebs_recorder_set_sampling(run->recorder, false);
    ck_assert(!script_sample(run, 20, 0, 10, CODE));
    ebs_recorder_set_sampling(run->recorder, true);
    ck_assert(script_sample(run, 30, 0, 10, CODE));
    ck_assert(!script_sample(run, 40, 0, 10, CODE));
    const ebs_result *result = script_finish(run, 100);
    ck_assert_uint_eq(result->totals.samples, 2);
    ck_assert_uint_eq(result->totals.events[0].counted, 2000);
    ck_assert_int_eq(result->totals.stop_reason, EBS_STOP_MAX_SAMPLES);
    ck_assert_uint_eq(result->windows->len, 2);
}
END_TEST

typedef struct {
    const ebs_result *result;
    uint64_t samples;
    uint64_t wrong;
    int segments_ended;
} segment_check;

static uint64_t leaf_address(const ebs_result *result, uint32_t stack)
{
    return ebs_result_frame(result, ebs_result_stack(result, stack)->frame)->address;
}

static void count_segment(void *check)
{
    ((segment_check *)check)->segments_ended++;
}

static void check_sample(void *context, const ebs_sample *sample)
{
    segment_check *check = context;
    const ebs_recorded_mapping *mapping =
        ebs_result_mapping_at(check->result, 0, sample->time_ns, CODE);
    check->wrong += leaf_address(check->result, sample->stack) != check->samples++ || !mapping ||
                    mapping->bias != CODE;
}

static void check_wait(void *context, const ebs_span *span)
{
    segment_check *check = context;
    if (span->thread == 1 && span->leave == EBS_LEAVE_SYNCHRONIZATION &&
        span->kind == EBS_SPAN_WAITING)
        check->samples += span->stack != EBS_NONE && leaf_address(check->result, span->stack) == 77;
}

START_TEST(ever_new_stacks_fill_segments_that_keep_what_is_still_needed)
{
    enum {
        SAMPLES = 400000
    };
    g_autoptr(script) run = script_new();
    run->setup->has_mappings = run->setup->has_switch_stacks = true;
    script_start(run, (ebs_recorder_options){0});
    script_map(run, 0, 10, CODE, "/bin/sh");
    script_fork(run, 0, 10, 11, 10);
    script_switch(run, 0, 1, 0, 11);
    ebs_recorder_switch_stack(run->recorder,
                              &(ebs_decoded_sample){.origin = script_origin(0, 1, 11),
                                                    .ip = CODE + 77,
                                                    .mode = PERF_RECORD_MISC_USER},
                              0);
    for (int i = 0; i < SAMPLES; i++)
        script_sample(run, i, 0, 10, CODE + (uint64_t)i);
    script_switch(run, SAMPLES, 1, 11, 0);
    segment_check check = {.result = script_finish(run, SAMPLES + 10)};
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(run->result, count_segment, &check);
    ebs_result_scan_samples(run->result, 0, INT64_MAX, check_sample, &check);
    ck_assert_uint_eq(check.samples, SAMPLES);
    ck_assert_uint_eq(check.wrong, 0);
    ck_assert_int_ge(check.segments_ended, 2);
    check.samples = 0;
    ebs_result_scan_spans(run->result, 0, INT64_MAX, EBS_SPANS_FINISHED, check_wait, &check);
    ck_assert_uint_eq(check.samples, 1);
}
END_TEST

typedef struct {
    const ebs_result *result;
    GString *text;
} waker_list;

static void list_waker_stack(void *context, const ebs_span *span)
{
    waker_list *list = context;
    if (span->thread == 0 && span->kind == EBS_SPAN_WAITING)
        g_string_append_printf(list->text, "%d ",
                               span->waker_stack == EBS_NONE
                                   ? -1
                                   : (int)leaf_address(list->result, span->waker_stack));
}

static void wake_shell(script *run, int64_t time_us)
{
    ebs_sample_id waker = script_origin(time_us, 1, 20);
    ebs_recorder_wakeup(run->recorder, &waker, 10, false);
}

static void give_waker_stack(script *run, int64_t time_us, uint64_t address)
{
    ebs_decoded_sample sample = {.origin = script_origin(time_us, 1, 20),
                                 .ip = CODE + address,
                                 .mode = PERF_RECORD_MISC_USER};
    ebs_recorder_waker_stack(run->recorder, &sample, 10);
}

START_TEST(a_wakers_stack_may_come_before_its_wake_up_or_after_it)
{
    g_autoptr(script) run = script_new();
    run->setup->has_wakers = run->setup->has_waker_stacks = true;
    script_start(run, (ebs_recorder_options){0});
    script_map(run, 0, 10, CODE, "/bin/sh");
    script_fork(run, 0, 20, 20, 10);
    for (int64_t round = 1, time_us = 10000; round <= 3; round++, time_us += 10000) {
        script_switch(run, time_us, 0, 10, 0);
        /* The last round's is that of an earlier wake-up, whose own stack was lost. */
        if (round != 2)
            give_waker_stack(run, time_us + (round == 1 ? 5000 : 0), (uint64_t)round);
        wake_shell(run, time_us + 5001);
        if (round != 3)
            give_waker_stack(run, time_us + 5002, 2);
        script_switch(run, time_us + 6000, 0, 0, 10);
    }
    g_autoptr(GString) text = g_string_new("");
    waker_list list = {script_finish(run, 50000), text};
    ebs_result_scan_spans(run->result, 0, INT64_MAX, EBS_SPANS_FINISHED, list_waker_stack, &list);
    ck_assert_str_eq(text->str, "1 2 -1 ");
}
END_TEST

EBS_SUITE(recorder, a_wakers_stack_may_come_before_its_wake_up_or_after_it,
          ever_new_stacks_fill_segments_that_keep_what_is_still_needed,
          a_tid_that_is_used_again_is_another_thread_with_other_mappings,
          a_tid_can_be_used_again_before_its_last_switch,
          a_repeated_fork_is_a_new_thread_only_after_a_loss,
          a_thread_whose_fork_was_lost_is_adopted_into_its_process,
          lost_switches_leave_an_unknown_span, a_switch_that_two_openings_report_counts_once,
          what_an_exiting_task_does_without_its_tid_is_still_its_own,
          a_second_thread_that_calls_exec_lives_on_as_the_process,
          records_of_strangers_are_passed_over_when_only_descendants_count,
          samples_are_kept_only_in_a_window_and_up_to_the_limit)
