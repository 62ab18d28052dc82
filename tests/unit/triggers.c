/* When triggers fire and become snapshots, from batches whose every time is known. */
#include "analysis/select/time_filter.h"
#include "base/units.h"
#include "engine/flight/pending.h"
#include "tests/unit/suite.h"

typedef struct {
    GArray *triggers;
    GArray *tids;
    ebs_setup *setup;
    ebs_watch *watch;
    ebs_batch *batch;
    GString *fired; /* a line for each firing since the last batch */
} rig;

static void note_firing(void *context, const ebs_firing *firing)
{
    g_string_append_printf(((rig *)context)->fired, "%d %s\n", (int)(firing->at_ns / EBS_MS),
                           firing->text);
}

/* On two CPUs, with the threads main (100) and worker (101). */
static void begin(rig *self, const char *triggers, bool whole_machine)
{
    *self = (rig){ebs_triggers_new(), g_array_new(FALSE, FALSE, sizeof(pid_t)), ebs_setup_new(),
                  .batch = ebs_batch_new(), .fired = g_string_new(NULL)};
    assert_ok(ebs_triggers_parse(triggers, self->triggers));
    g_array_append_vals(self->setup->cpus, (int[]){0, 1}, 2);
    self->setup->has_switches = true;
    self->setup->whole_machine = whole_machine;
    self->watch = ebs_watch_new(
        &(ebs_watch_options){self->triggers, self->tids, self->setup, note_firing, self});
    for (uint32_t id = 0; id < 2; id++) {
        ebs_thread thread = {
            .id = id, .tid = 100 + (int)id, .name = id ? "worker" : "main", .end_ns = EBS_NO_TIME};
        g_array_append_val(self->batch->threads, thread);
    }
}

static void clear_rig(rig *self)
{
    ebs_watch_free(self->watch);
    ebs_batch_free(self->batch);
    ebs_setup_free(self->setup);
    g_array_unref(self->triggers);
    g_array_unref(self->tids);
    g_string_free(self->fired, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rig, clear_rig)

static void change(rig *self, int64_t ms, uint32_t thread, ebs_transition_kind kind, uint32_t stack)
{
    ebs_transition transition = {.time_ns = ms * EBS_MS,
                                 .thread = thread,
                                 .stack = stack,
                                 .cpu = (int16_t)thread,
                                 .kind = kind};
    g_array_append_val(self->batch->transitions, transition);
}

static void run(rig *self, uint32_t thread, int64_t from_ms, int64_t to_ms)
{
    change(self, from_ms, thread, EBS_SWITCHED_IN, EBS_NONE);
    change(self, to_ms, thread, EBS_BLOCKED, EBS_NONE);
}

static void mark(rig *self, int64_t ms, const char *name)
{
    ebs_mark made = {ms * EBS_MS, 1, name ? EBS_MARK_BEGIN : EBS_MARK_END, name, false};
    g_array_append_val(self->batch->marks, made);
}

static const char *end_batch(rig *self, int64_t ms, bool has_all_marks)
{
    g_string_truncate(self->fired, 0);
    self->batch->totals.time_ns = ms * EBS_MS;
    ebs_watch_batch(self->watch, self->batch, has_all_marks);
    ebs_batch_free(self->batch);
    self->batch = ebs_batch_new();
    return self->fired->str;
}

START_TEST(a_chosen_threads_wait_fires_once)
{
    g_auto(rig) self;
    begin(&self, "wait:work*>100ms", false);
    run(&self, 0, 0, 1);
    run(&self, 1, 0, 10);
    run(&self, 1, 110, 120);
    run(&self, 1, 221, 900);
    ck_assert_str_eq(end_batch(&self, 950, true), "220 thread worker (101) waited 101 ms\n");
    ck_assert_str_eq(end_batch(&self, 1100, true),
                     "1000 thread worker (101) waited more than 200 ms\n");
    run(&self, 1, 1500, 1990);
    ck_assert_str_eq(end_batch(&self, 2000, true), "");
    ck_assert_int_eq(ebs_watch_lasted_until(self.watch), 1500 * EBS_MS);
}
END_TEST

START_TEST(lost_switches_are_no_wait)
{
    g_auto(rig) self;
    begin(&self, "wait:101>100ms", false);
    run(&self, 1, 0, 10);
    ebs_gap gap = {EBS_LOST_SWITCHES, 0, 20 * EBS_MS, 480 * EBS_MS, 7};
    g_array_append_val(self.batch->gaps, gap);
    run(&self, 1, 500, 600);
    run(&self, 1, 800, 900);
    ck_assert_str_eq(end_batch(&self, 900, true), "700 thread worker (101) waited 200 ms\n");
}
END_TEST

START_TEST(a_lock_is_known_by_its_stack_across_segments)
{
    g_auto(rig) self;
    begin(&self, "wait>100ms", false);
    const char *names[] = {"pthread_cond_wait", "___pthread_mutex_lock"};
    for (uint32_t i = 0; i < 2; i++) {
        g_array_append_val(self.batch->functions, ((ebs_function){0, true, names[i], 1}));
        g_array_append_val(self.batch->frames, ((ebs_frame){.function = i}));
        g_array_append_val(self.batch->stacks, ((ebs_stack_node){EBS_ROOT_WHOLE, i}));
    }
    change(&self, 0, 0, EBS_BLOCKED, EBS_ROOT_COUNT);
    ck_assert_str_eq(end_batch(&self, 1000, true), "");
    self.batch->begins_segment = true;
    g_array_append_val(self.batch->held_stacks, ((uint32_t){EBS_ROOT_COUNT + 1}));
    change(&self, 1100, 1, EBS_BLOCKED, EBS_ROOT_COUNT);
    run(&self, 1, 1300, 1400);
    ck_assert_str_eq(end_batch(&self, 2000, true), "1200 thread worker (101) waited 200 ms\n");
}
END_TEST

START_TEST(cpu_use_has_to_stay_high)
{
    g_auto(rig) self;
    begin(&self, "cpu>90%/1s", false);
    /* A mean of 140% over a second, but not throughout. */
    run(&self, 0, 100, 800);
    run(&self, 1, 100, 800);
    change(&self, 2000, 0, EBS_SWITCHED_IN, EBS_NONE);
    ck_assert_str_eq(end_batch(&self, 2900, true), "");
    ck_assert_str_eq(end_batch(&self, 9000, true), "3000 CPU use was 100% for 1s\n");
    change(&self, 9000, 0, EBS_BLOCKED, EBS_NONE);
    run(&self, 0, 9500, 10500);
    ck_assert_str_eq(end_batch(&self, 11000, true), "10500 CPU use was 100% for 1s\n");
}
END_TEST

START_TEST(the_whole_machine_is_100_percent)
{
    g_auto(rig) self;
    begin(&self, "cpu>60%/1s", true);
    run(&self, 0, 0, 5000);
    run(&self, 1, 3000, 5000);
    ck_assert_str_eq(end_batch(&self, 6000, true), "3850 CPU use was 92% for 1s\n");
}
END_TEST

START_TEST(regions_nest_and_an_end_may_be_unread)
{
    g_auto(rig) self;
    begin(&self, "region:outer>50ms", false);
    mark(&self, 0, "outer");
    mark(&self, 1, "inner");
    mark(&self, 2, NULL);
    mark(&self, 60, NULL);
    mark(&self, 100, "outer");
    ck_assert_str_eq(end_batch(&self, 500, false),
                     "50 region outer of thread worker (101) took 60.0 ms\n");
    mark(&self, 120, NULL);
    mark(&self, 600, "outer");
    ck_assert_str_eq(end_batch(&self, 900, true),
                     "650 region outer of thread worker (101) took more than 300 ms\n");
}
END_TEST

static void fire_at(ebs_pending *pending, int64_t seconds)
{
    static const ebs_trigger trigger = {.text = "wait>1s"};
    ebs_pending_add(pending, &(ebs_firing){&trigger, (seconds - 1) * EBS_SECOND,
                                           seconds * EBS_SECOND, "it waited"});
}

static bool is_due(const ebs_pending *pending, int64_t lasted_until_s, double now_s)
{
    return ebs_pending_is_due(pending, lasted_until_s * EBS_SECOND, (int64_t)(now_s * 1e9));
}

START_TEST(snapshots_wait_for_what_follows_and_keep_apart)
{
    ebs_activity activity = {.keep_ns = 600 * EBS_SECOND, .trigger_after_ns = EBS_SECOND};
    ebs_pending pending;
    ebs_pending_init(&pending, &activity);
    fire_at(&pending, 1000);
    ck_assert_int_eq(pending.from_ns, 400 * EBS_SECOND);
    ck_assert(!is_due(&pending, 1002, 1002.9) && is_due(&pending, 1002, 1003.1));
    ck_assert(!is_due(&pending, 1005, 1005.9) && is_due(&pending, 1006, 1006.1));
    g_ptr_array_unref(ebs_pending_take(&pending, 1003 * EBS_SECOND));
    ck_assert(!is_due(&pending, 1002, 2000));

    for (int i = 0; i < 8; i++)
        fire_at(&pending, 1010 + i);
    ck_assert(!is_due(&pending, 1017, 1062.9) && is_due(&pending, 1017, 1063));
    activity.trigger_every_ns = 3600 * EBS_SECOND;
    g_autoptr(ebs_notices) reasons = ebs_pending_take(&pending, 1063 * EBS_SECOND);
    ck_assert_str_eq(reasons->pdata[reasons->len - 1], "triggers fired 3 more times");
    fire_at(&pending, 2000);
    ck_assert(pending.passed_over == 1 && !is_due(&pending, 2000, 9000));
    ebs_pending_clear(&pending);
}
END_TEST

START_TEST(a_time_of_day_is_in_what_is_left_of_a_long_run)
{
    const int64_t hour = 3600 * EBS_SECOND;
    ebs_setup setup = {.start_realtime_ns = 12 * hour};
    ebs_time_extent week_later = {180 * hour, 180 * hour, 182 * hour, 182 * hour};
    ebs_filter filter = {.from = "01:00"};
    ebs_time_range range;
    assert_ok(ebs_time_filter_parse(&filter, &setup, &week_later, &range));
    assert_ok(ebs_time_filter_check(&filter, &setup, &range, &week_later));
    ck_assert_int_eq(range.from_ns, 181 * hour);
}
END_TEST

EBS_SUITE(triggers, a_chosen_threads_wait_fires_once, lost_switches_are_no_wait,
          a_lock_is_known_by_its_stack_across_segments, cpu_use_has_to_stay_high,
          the_whole_machine_is_100_percent, regions_nest_and_an_end_may_be_unread,
          snapshots_wait_for_what_follows_and_keep_apart,
          a_time_of_day_is_in_what_is_left_of_a_long_run)
