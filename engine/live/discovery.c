/* Tasks that no fork record announced: those that were there first, and those whose record was
 * lost. */
#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/collector.h"

/* Each round reaches the threads born during the one before; a few do even in a storm. */
enum {
    MOST_ROUNDS = 100
};

static ebs_task *add_found(ebs_collector *collector, pid_t pid, pid_t tid,
                           const ebs_task_status *status, bool covered)
{
    ebs_task *task = ebs_tasks_add_found(&collector->tasks, pid, tid, status, collector->time_ns);
    if (covered)
        ebs_counters_note_covered(&collector->counters, task);
    else
        ebs_counters_note_uncovered(&collector->counters, task);
    ebs_switching_found(&collector->switching, task);
    return task;
}

static bool is_new(const ebs_collector *collector, pid_t tid)
{
    return !ebs_tasks_find(&collector->tasks, tid) &&
           ebs_tasks_just_ended(&collector->tasks, tid, collector->time_ns) == EBS_NONE;
}

ebs_task *ebs_collector_adopt(ebs_collector *collector, pid_t pid, pid_t tid)
{
    if (pid <= 0 || tid <= 0 || collector->stop_reason || collector->plan->cpu_wide_births ||
        !is_new(collector, tid))
        return NULL;
    ebs_task_status status = {.name = "[unknown]"};
    collector->mappings_lost |= !ebs_proc_status(tid, &status);
    status.state = 'R';
    /* It may have inherited only some groups, if ebs was attaching as it was born. */
    return add_found(collector, pid, tid, &status,
                     collector->plan->target == EBS_TARGET_APPLICATION ||
                         collector->last_mapping_loss_ns);
}

static GArray *list_processes(const ebs_collector *collector)
{
    const ebs_plan *plan = collector->plan;
    if (plan->target == EBS_TARGET_MACHINE || plan->target == EBS_TARGET_OWN_PROCESSES)
        return ebs_proc_processes(plan->target == EBS_TARGET_OWN_PROCESSES);
    if (plan->target == EBS_TARGET_APPLICATION)
        return ebs_proc_family(&collector->root_pid, 1);
    return ebs_proc_family((const pid_t *)plan->activity->pids->data, plan->activity->pids->len);
}

static void add_threads_of(ebs_collector *collector, pid_t pid, bool covered)
{
    if (pid == getpid() && collector->plan->target != EBS_TARGET_MACHINE)
        return;
    /* Listed first and drained second, so that a thread with a fork record is known by then. */
    unsigned count = ebs_proc_thread_count(pid);
    g_autoptr(GArray) tids = ebs_proc_threads(pid);
    /* The kernel's list can stop short at a thread that is ending. */
    bool missed = tids->len < count && tids->len < ebs_proc_thread_count(pid);
    ebs_collector_drain(collector);
    EBS_EACH(pid_t, tid, tids) {
        ebs_task_status status;
        if (!is_new(collector, *tid) ||
            g_hash_table_contains(collector->counters.forbidden, GINT_TO_POINTER(*tid)))
            continue;
        if (ebs_proc_status(*tid, &status) && status.state != 'Z' && status.state != 'X')
            add_found(collector, pid, *tid, &status, covered);
        else /* it may have left a child */
            missed |= *tid != pid;
    }
    if (missed && !covered && collector->plan->target != EBS_TARGET_MACHINE)
        collector->counters.may_have_missed_forks = true;
}

static void add_all(ebs_collector *collector, bool covered)
{
    collector->counters.may_have_missed_forks = false;
    g_autoptr(GArray) pids = list_processes(collector);
    EBS_EACH(pid_t, pid, pids)
        if (!collector->stop_reason)
            add_threads_of(collector, *pid, covered);
}

static void end_tasks(ebs_collector *collector, GArray *tids)
{
    EBS_EACH(pid_t, tid, tids) {
        ebs_task *task = ebs_tasks_find(&collector->tasks, *tid);
        if (task && !task->exiting)
            ebs_collector_end_task(collector, task, -1, EBS_NONE);
    }
    g_array_set_size(tids, 0);
}

/* What /proc said of a thread before its switches were followed may be out of date. */
static void look_again(ebs_collector *collector)
{
    if (!collector->plan->switches || collector->plan->cpu_wide_switches)
        return;
    EBS_EACH_VALUE(ebs_task, task, collector->tasks.by_tid) {
        ebs_task_status status;
        if (task->schedule.since_ns == task->seen_ns && task->entry.parent == EBS_NONE &&
            ebs_proc_status(task->tid, &status))
            ebs_task_take_status(task, &status, ebs_ring_now_ns());
    }
}

static void reload_mappings(ebs_collector *collector)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    EBS_EACH_VALUE(ebs_task, task, collector->tasks.by_tid)
        if (!task->exiting && g_hash_table_add(loaded, task->process))
            ebs_address_space_load(&task->process->space, task->tid);
}

ebs_error *ebs_collector_attach(ebs_collector *collector)
{
    ebs_counters *counters = &collector->counters;
    int round = 0;
    do {
        add_all(collector, false);
        while (ebs_counters_have_work(counters)) {
            EBS_TRY(ebs_counters_serve(counters));
            ebs_collector_drain(collector);
            end_tasks(collector, counters->vanished);
        }
    } while (counters->may_have_missed_forks && ++round < MOST_ROUNDS);
    if (counters->may_have_missed_forks)
        ebs_notice(collector->plan->notices,
                   "threads came and went faster than ebs could attach to them, so some may be "
                   "left out; launch the application under ebs, or use --system-wide");
    if (collector->plan->target != EBS_TARGET_MACHINE)
        reload_mappings(collector);
    look_again(collector);
    return NULL;
}

/* Ends the tasks whose exit was lost, and finds those whose birth or mappings were. */
static void make_up_for_loss(ebs_collector *collector)
{
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH_VALUE(ebs_task, task, collector->tasks.by_tid)
        if (ebs_proc_is_gone(task->tid))
            g_array_append_val(gone, task->tid);
    ebs_collector_drain(collector);
    end_tasks(collector, gone);
    add_all(collector, true);
    reload_mappings(collector);
}

void ebs_collector_rescan_tasks(ebs_collector *collector)
{
    end_tasks(collector, collector->counters.vanished);
    bool due = collector->time_ns >= collector->next_search_ns && !collector->stop_reason;
    if (!due || (!collector->mappings_lost && !collector->counters.may_have_missed_forks))
        return;
    enum {
        REST_PER_SEARCH = 10
    };
    int64_t start_ns = collector->time_ns;
    if (collector->mappings_lost) {
        collector->mappings_lost = false;
        make_up_for_loss(collector);
    } else if (collector->searches++ < MOST_ROUNDS) {
        add_all(collector, false);
    } else {
        collector->counters.may_have_missed_forks = false;
    }
    ebs_collector_drain(collector);
    collector->next_search_ns =
        collector->time_ns + REST_PER_SEARCH * (collector->time_ns - start_ns);
}
