#include "engine/live/discovery.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/each.h"
#include "engine/procfs.h"

enum {
    /* Each round reaches the threads born during the one before; a few do even in a storm. */
    MOST_ROUNDS = 100,
    REST_PER_SEARCH = 10, /* bounds the share of time spent on searching */
};

static void task_added(void *context, pid_t tid, pid_t parent_tid, ebs_task_arrival arrival)
{
    ebs_discovery *discovery = context;
    ebs_feed *feed = discovery->feed;
    ebs_openings *openings = &feed->counters->openings;
    if (parent_tid) {
        ebs_openings_add_child(openings, tid, parent_tid, feed->status->time_ns);
        return;
    }
    bool covered = arrival == EBS_TASK_FORKED || discovery->adding_covered;
    if (arrival == EBS_TASK_ADOPTED) {
        discovery->missed_exit |= !ebs_proc_status(tid, &(ebs_task_status){0});
        /* It may have inherited only some groups, if ebs was attaching as it was born. */
        covered = feed->plan->target == EBS_TARGET_APPLICATION || feed->mapping_gaps;
    }
    ebs_openings_add(openings, tid, covered || feed->plan->target == EBS_TARGET_MACHINE);
}

static void task_renumbered(void *context, pid_t old_tid, pid_t tid)
{
    ebs_feed *feed = ((ebs_discovery *)context)->feed;
    ebs_openings_renumber(&feed->counters->openings, old_tid, tid);
    ebs_wakeups_forget(&feed->wakeups, old_tid);
}

static void task_removed(void *context, pid_t tid)
{
    ebs_feed *feed = ((ebs_discovery *)context)->feed;
    ebs_openings_remove(&feed->counters->openings, tid);
    ebs_wakeups_forget(&feed->wakeups, tid);
    if (tid == feed->held)
        feed->held = 0;
}

ebs_task_observer ebs_discovery_observer(ebs_discovery *discovery)
{
    return (ebs_task_observer){discovery, task_added, task_renumbered, task_removed};
}

ebs_error *ebs_discovery_hold(ebs_discovery *discovery, bool sampling)
{
    pid_t pid = discovery->target->application;
    discovery->adding_covered = true;
    ebs_recorder_advance(discovery->feed->recorder, ebs_ring_now_ns());
    ebs_recorder_add_held(discovery->feed->recorder, pid, getpriority(PRIO_PROCESS, (id_t)pid));
    return ebs_counters_open_at_exec(discovery->feed->counters, pid, sampling);
}

static void add_threads_of(ebs_discovery *discovery, pid_t pid)
{
    ebs_feed *feed = discovery->feed;
    bool whole_machine = feed->plan->target == EBS_TARGET_MACHINE;
    /* Listed first and drained second, so that a thread with a fork record is known by then. */
    unsigned count = ebs_proc_thread_count(pid);
    g_autoptr(GArray) tids = ebs_proc_threads(pid);
    /* The kernel's list can stop short at a thread that is ending. */
    bool missed = tids->len < count && tids->len < ebs_proc_thread_count(pid);
    ebs_feed_drain(feed);
    EBS_EACH(pid_t, tid, tids) {
        ebs_task_status status;
        if (ebs_recorder_knows_task(feed->recorder, *tid) ||
            g_hash_table_contains(feed->counters->forbidden, GINT_TO_POINTER(*tid)))
            continue;
        if (ebs_proc_status(*tid, &status) && status.state != 'Z' && status.state != 'X')
            ebs_recorder_add_task(feed->recorder, pid, *tid, &status);
        else /* it may have left a child */
            missed |= *tid != pid;
    }
    if (missed && !discovery->adding_covered && !whole_machine)
        feed->counters->may_have_missed_forks = true;
}

static void add_all(ebs_discovery *discovery, bool covered)
{
    discovery->adding_covered = covered;
    discovery->feed->counters->may_have_missed_forks = false;
    g_autoptr(GArray) pids = ebs_target_processes(discovery->target);
    EBS_EACH(pid_t, pid, pids)
        if (!discovery->feed->status->stop_reason)
            add_threads_of(discovery, *pid);
}

static void remove_tasks(ebs_recorder *recorder, GArray *tids)
{
    EBS_EACH(pid_t, tid, tids)
        ebs_recorder_remove_task(recorder, *tid);
    g_array_set_size(tids, 0);
}

ebs_error *ebs_discovery_attach(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    const ebs_plan *plan = feed->plan;
    ebs_counters *counters = feed->counters;
    int round = 0;
    do {
        add_all(discovery, false);
        while (ebs_counters_have_work(counters)) {
            EBS_TRY(ebs_counters_serve(counters));
            ebs_feed_drain(feed);
            remove_tasks(feed->recorder, counters->vanished);
        }
    } while (counters->may_have_missed_forks && ++round < MOST_ROUNDS);
    if (counters->may_have_missed_forks)
        ebs_notice(plan->notices,
                   "threads came and went faster than ebs could attach to them, so some may be "
                   "left out; launch the application under ebs, or use --system-wide");
    /* What /proc said of a task before events were opened on it may be out of date. */
    if (plan->target != EBS_TARGET_MACHINE)
        ebs_recorder_reload_mappings(feed->recorder);
    if (plan->switches && !plan->cpu_wide_switches)
        ebs_recorder_reload_states(feed->recorder);
    return NULL;
}

/* Ends the tasks whose exit was lost, and finds those whose birth or mappings were. */
static void make_up_for_loss(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    discovery->missed_exit = false;
    discovery->gaps_made_up = feed->mapping_gaps;
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH_VALUE(ebs_covered_task, task, feed->counters->openings.by_tid)
        if (ebs_proc_is_gone(task->tid))
            g_array_append_val(gone, task->tid);
    ebs_feed_drain(feed);
    remove_tasks(feed->recorder, gone);
    add_all(discovery, true);
    ebs_recorder_reload_mappings(feed->recorder);
}

void ebs_discovery_update(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    const ebs_recorder_status *status = feed->status;
    remove_tasks(feed->recorder, feed->counters->vanished);
    bool due = status->time_ns >= discovery->next_search_ns && !status->stop_reason,
         lost = discovery->missed_exit || discovery->gaps_made_up != feed->mapping_gaps;
    if (!due || (!lost && !feed->counters->may_have_missed_forks))
        return;
    int64_t start_ns = status->time_ns;
    if (lost)
        make_up_for_loss(discovery);
    else if (discovery->searches++ < MOST_ROUNDS)
        add_all(discovery, false);
    else
        feed->counters->may_have_missed_forks = false;
    ebs_feed_drain(feed);
    discovery->next_search_ns = status->time_ns + REST_PER_SEARCH * (status->time_ns - start_ns);
}
