#include "engine/live/discovery.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"

#define CLOSE_EVERY_NS (500 * EBS_MS)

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
    ebs_openings_add(openings, tid, covered || ebs_target_is_cpu_wide(feed->plan->target));
}

static void task_renumbered(void *context, pid_t old_tid, pid_t tid)
{
    ebs_feed *feed = ((ebs_discovery *)context)->feed;
    ebs_openings_renumber(&feed->counters->openings, old_tid, tid);
    ebs_wakeups_forget(&feed->wakeups, old_tid);
}

static void task_removed(void *context, pid_t tid)
{
    ebs_discovery *discovery = context;
    ebs_feed *feed = discovery->feed;
    discovery->may_have_unused_openings = true;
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

/* A task that a search has added. */
typedef struct {
    pid_t pid;
    pid_t tid;
} found_task;

static bool is_known(void *context, pid_t tid)
{
    const ebs_feed *feed = ((ebs_discovery *)context)->feed;
    return ebs_recorder_knows_task(feed->recorder, tid) ||
           g_hash_table_contains(feed->counters->forbidden, GINT_TO_POINTER(tid));
}

static void add_threads_of(ebs_discovery *discovery, pid_t pid, GHashTable *chosen, GArray *found)
{
    ebs_feed *feed = discovery->feed;
    /* Listed first and drained second, so that a thread with a fork record is known by then. */
    unsigned count = ebs_proc_thread_count(pid);
    g_autoptr(GArray) tids = ebs_proc_threads(pid);
    /* The kernel's list can stop short at a thread that is ending. */
    bool missed = tids->len < count && tids->len < ebs_proc_thread_count(pid);
    ebs_feed_drain(feed);
    EBS_EACH(pid_t, tid, tids) {
        ebs_task_status status;
        if (is_known(discovery, *tid) || !ebs_is_chosen(chosen, *tid))
            continue;
        if (ebs_proc_status(*tid, &status) && status.state != 'Z' && status.state != 'X') {
            ebs_recorder_add_task(feed->recorder, pid, *tid, &status);
            g_array_append_val(found, ((found_task){pid, *tid}));
        } else { /* it may have left a child */
            missed |= *tid != pid;
        }
    }
    if (missed && !discovery->adding_covered && !ebs_target_is_cpu_wide(feed->plan->target))
        feed->counters->may_have_missed_forks = true;
}

/* Returns an array of found_task. */
static GArray *add_all(ebs_discovery *discovery, bool covered)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(found_task));
    discovery->adding_covered = covered;
    discovery->feed->counters->may_have_missed_forks = false;
    g_autoptr(GArray) pids = ebs_target_processes(discovery->target);
    g_autoptr(GHashTable) chosen = ebs_target_chosen_threads(discovery->target);
    EBS_EACH(pid_t, pid, pids)
        if (!discovery->feed->status->stop_reason)
            add_threads_of(discovery, *pid, chosen, found);
    return found;
}

static void remove_tasks(ebs_recorder *recorder, GArray *tids)
{
    EBS_EACH(pid_t, tid, tids)
        ebs_recorder_remove_task(recorder, *tid);
    g_array_set_size(tids, 0);
}

static ebs_error *cover_added(ebs_feed *feed)
{
    while (ebs_counters_have_work(feed->counters)) {
        EBS_TRY(ebs_counters_serve(feed->counters));
        ebs_feed_drain(feed);
        remove_tasks(feed->recorder, feed->counters->vanished);
    }
    return NULL;
}

static GArray *list_followed(const ebs_feed *feed)
{
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH_VALUE(ebs_covered_task, task, feed->counters->openings.by_tid)
        g_array_append_val(tids, task->tid);
    return tids;
}

static void drop_leavers(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    g_autoptr(GArray) leavers = list_followed(feed);
    ebs_target_keep_leavers(discovery->target, leavers);
    EBS_EACH(pid_t, tid, leavers) {
        ebs_task_status status;
        bool lives = ebs_proc_status(*tid, &status);
        bool is_gone = !lives || status.state == 'Z' || status.state == 'X';
        ebs_feed_drain(feed); /* one that has ended within the target has left its record by now */
        if (is_gone)
            ebs_recorder_remove_task(feed->recorder, *tid);
        else if (!status.exiting)
            ebs_recorder_lose_task(
                feed->recorder,
                &(ebs_sample_id){.tid = *tid, .time = (uint64_t)feed->status->time_ns});
    }
}

static void review(void *context)
{
    ebs_discovery *discovery = context;
    ebs_counters *counters = discovery->feed->counters;
    drop_leavers(discovery);
    if (ebs_target_renew_cgroup(counters->plan))
        ebs_counters_reopen_cgroup(counters);
    int64_t now_ns = discovery->feed->status->time_ns;
    if (discovery->may_have_unused_openings && now_ns >= discovery->next_closing_ns) {
        discovery->may_have_unused_openings = false;
        discovery->next_closing_ns = now_ns + CLOSE_EVERY_NS;
        ebs_counters_close_unused(counters);
    }
}

static void watch_siblings(const ebs_discovery *discovery)
{
    g_autoptr(GArray) pids = ebs_target_processes(discovery->target);
    EBS_EACH(pid_t, pid, pids) {
        g_autoptr(GArray) tids = ebs_proc_threads(*pid);
        EBS_EACH(pid_t, tid, tids)
            if (!ebs_recorder_knows_task(discovery->feed->recorder, *tid))
                ebs_counters_watch_mappings(discovery->feed->counters, *tid);
    }
}

void ebs_discovery_clear(ebs_discovery *discovery)
{
    g_clear_pointer(&discovery->newcomers, ebs_newcomers_free);
}

ebs_error *ebs_discovery_attach(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    const ebs_plan *plan = feed->plan;
    ebs_counters *counters = feed->counters;
    if (plan->criteria)
        discovery->newcomers = ebs_newcomers_new(plan, (ebs_follower){discovery, is_known, review});
    int round = 0;
    do {
        g_array_unref(add_all(discovery, false));
        EBS_TRY(cover_added(feed));
    } while (counters->may_have_missed_forks && ++round < MOST_ROUNDS);
    if (counters->may_have_missed_forks)
        ebs_notice(plan->notices,
                   "threads came and went faster than ebs could attach to them, so some may be "
                   "left out; launch the application under ebs, or use --system-wide");
    if (plan->target == EBS_TARGET_THREADS)
        watch_siblings(discovery);
    /* What /proc said of a task before events were opened on it may be out of date. */
    if (!ebs_target_is_cpu_wide(plan->target))
        ebs_recorder_reload_mappings(feed->recorder);
    if (plan->switches && !plan->cpu_wide_switches)
        ebs_recorder_reload_states(feed->recorder);
    return NULL;
}

/* Finds the tasks that have joined, or that no opening has reached, and opens events on them. */
static void search(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    g_autoptr(GArray) found = add_all(discovery, false);
    if (!discovery->newcomers)
        return;
    g_autoptr(ebs_error) error = cover_added(feed);
    if (error)
        ebs_notice(feed->plan->notices, "some threads are left out: %s", error->message);
    EBS_EACH(found_task, task, found) {
        if (task->tid == task->pid)
            ebs_regions_note_process(feed->regions, task->pid);
        if (ebs_target_is_cpu_wide(feed->plan->target))
            continue;
        ebs_newcomers_note_attached(discovery->newcomers, task->pid, task->tid);
        ebs_recorder_reload_task(feed->recorder, task->tid);
    }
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
    /* Where tasks can join, one that is found has not always inherited the events. */
    g_array_unref(add_all(discovery, !discovery->newcomers));
    ebs_recorder_reload_mappings(feed->recorder);
}

void ebs_discovery_update(ebs_discovery *discovery)
{
    ebs_feed *feed = discovery->feed;
    const ebs_recorder_status *status = feed->status;
    remove_tasks(feed->recorder, feed->counters->vanished);
    if (discovery->newcomers && !status->stop_reason && ebs_newcomers_look(discovery->newcomers)) {
        discovery->searches = 0;
        feed->counters->may_have_missed_forks = true;
    }
    bool due = status->time_ns >= discovery->next_search_ns && !status->stop_reason,
         lost = discovery->missed_exit || discovery->gaps_made_up != feed->mapping_gaps;
    if (!due || (!lost && !feed->counters->may_have_missed_forks))
        return;
    int64_t start_ns = status->time_ns;
    if (lost)
        make_up_for_loss(discovery);
    else if (discovery->searches++ < MOST_ROUNDS)
        search(discovery);
    else
        feed->counters->may_have_missed_forks = false;
    ebs_feed_drain(feed);
    discovery->next_search_ns = status->time_ns + REST_PER_SEARCH * (status->time_ns - start_ns);
}

int64_t ebs_discovery_next_update_ns(const ebs_discovery *discovery)
{
    return discovery->newcomers ? ebs_newcomers_next_look_ns(discovery->newcomers) : INT64_MAX;
}
