/* Forks during a change of generation. Slot 0 is the current generation's, and slot 1 the next. */
#include "engine/live/openings.h"

#include "base/units.h"
#include "tests/unit/suite.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_openings, ebs_openings_clear)

static uint32_t serial;
static bool opens_on;

static void begin_change(ebs_openings *openings)
{
    opens_on = false;
    ebs_openings_init(openings, 2);
    ebs_openings_begin_slot(openings, 0);
    ebs_openings_add(openings, 10, true);
    ebs_openings_begin_slot(openings, 1);
}

/* Opens the next generation on each task that needs it, and returns their number. */
static int open_pending(ebs_openings *openings, int64_t time_ns)
{
    int count = 0;
    for (ebs_covered_task *task; (task = ebs_openings_next_pending(openings));) {
        ck_assert(task->slots[0].covered);
        if (!task->slots[1].covered) {
            ebs_openings_note_opening(task, 1, ++serial, opens_on, time_ns);
            count++;
        }
    }
    return count;
}

START_TEST(a_child_born_before_its_parents_opening_gets_its_own)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    ebs_openings_add_child(&openings, 11, 10, EBS_SECOND);
    ck_assert_int_eq(open_pending(&openings, 2 * EBS_SECOND), 2);
    /* This record was still in the ring at the opening. */
    ebs_openings_add_child(&openings, 12, 10, 2 * EBS_SECOND - EBS_MS);
    ck_assert_int_eq(open_pending(&openings, 3 * EBS_SECOND), 1);
}
END_TEST

START_TEST(a_child_in_doubt_counts_only_its_own_opening)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    open_pending(&openings, EBS_SECOND);
    uint32_t parents = serial;
    ebs_openings_add_child(&openings, 11, 10, EBS_SECOND + EBS_MS);
    ebs_openings_add_child(&openings, 12, 10, EBS_SECOND + 2 * EBS_MS); /* began after 11's */
    ck_assert_int_eq(open_pending(&openings, EBS_SECOND + 3 * EBS_MS), 1);
    ebs_openings_add_child(&openings, 13, 11, 2 * EBS_SECOND);
    ck_assert_int_eq(open_pending(&openings, 3 * EBS_SECOND), 0);
    for (pid_t tid = 10; tid <= 13; tid++)
        ck_assert_int_eq(ebs_openings_is_duplicate(&openings, tid, 1, parents), tid % 2);
    ck_assert(!ebs_openings_is_duplicate(&openings, 11, 1, serial));
    ck_assert(!ebs_openings_is_duplicate(&openings, 11, 0, 0));
}
END_TEST

/* Task 12 has inherited two openings, and is sampled while it gets a third. */
START_TEST(each_event_counts_once_while_a_running_task_gets_an_opening)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    opens_on = true;
    for (pid_t tid = 10; tid <= 12; tid++) {
        if (tid > 10)
            ebs_openings_add_child(&openings, tid, tid - 1, (tid - 1) * EBS_SECOND + EBS_US);
        ck_assert_int_eq(open_pending(&openings, tid * EBS_SECOND), 1);
    }
    /* These two were still in the ring at the opening. */
    ck_assert(!ebs_openings_is_duplicate(&openings, 12, 1, serial - 1));
    ck_assert(ebs_openings_is_duplicate(&openings, 12, 1, serial - 2));
    for (uint32_t older = 0; older < 3; older++)
        ck_assert_int_eq(ebs_openings_is_duplicate(&openings, 12, 1, serial - older), older > 0);
}
END_TEST

START_TEST(a_chain_of_short_threads_gets_only_a_few_openings)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    int64_t time_ns = EBS_SECOND;
    int count = open_pending(&openings, time_ns);
    for (pid_t tid = 11; tid < 1000; tid++) {
        ebs_openings_add_child(&openings, tid, tid - 1, time_ns += EBS_US);
        ebs_openings_remove(&openings, tid - 1);
        count += open_pending(&openings, time_ns += EBS_US);
    }
    ck_assert_int_eq(count, 4);
}
END_TEST

START_TEST(a_pending_thread_that_calls_exec_is_still_reached)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    open_pending(&openings, EBS_SECOND);
    ebs_openings_add_child(&openings, 11, 10, EBS_SECOND);
    ebs_openings_remove(&openings, 10);
    ebs_openings_renumber(&openings, 11, 10);
    ck_assert_int_eq(open_pending(&openings, 2 * EBS_SECOND), 1);
}
END_TEST

START_TEST(no_child_waits_for_a_generation_that_was_dropped)
{
    g_auto(ebs_openings) openings;
    begin_change(&openings);
    ebs_openings_next_pending(&openings);
    ebs_openings_end_slot(&openings, 1);
    ebs_openings_add_child(&openings, 11, 10, EBS_SECOND);
    ck_assert_ptr_null(ebs_openings_next_pending(&openings));
}
END_TEST

EBS_SUITE(openings, a_child_born_before_its_parents_opening_gets_its_own,
          a_child_in_doubt_counts_only_its_own_opening,
          each_event_counts_once_while_a_running_task_gets_an_opening,
          a_chain_of_short_threads_gets_only_a_few_openings,
          a_pending_thread_that_calls_exec_is_still_reached,
          no_child_waits_for_a_generation_that_was_dropped)
