#include "engine/plan/plan_target.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "engine/procfs.h"
#include "pmu/advice.h"
#include "pmu/counter.h"

/* `what` is "process" or "thread". */
static ebs_error *check_access(const char *what, pid_t tid)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    int errnum = ebs_counter_probe(&dummy, tid, -1);
    if (!errnum || errnum == ESRCH) /* only its first thread has ended */
        return NULL;
    g_autofree char *advice = ebs_advice_for_open(&dummy, tid, errnum);
    return ebs_error_usage("cannot attach to %s %d: %s", what, tid, advice);
}

static ebs_error *check_process(pid_t pid)
{
    if (ebs_proc_has_ended(pid))
        return ebs_error_usage("there is no process %d; 'ps -e' lists those that run", pid);
    pid_t owner = ebs_proc_process_of(pid);
    if (owner != pid)
        return ebs_error_usage("%d is a thread of process %d; use --pid %d, or --tid %d for that "
                               "thread alone",
                               pid, owner, owner, pid);
    return check_access("process", pid);
}

static ebs_error *check_thread(pid_t tid)
{
    if (!ebs_proc_process_of(tid) || ebs_proc_is_gone(tid))
        return ebs_error_usage("there is no thread %d; 'ps -eL' lists those that run", tid);
    return check_access("thread", tid);
}

/* A cgroup or a user may have no process yet. It is an error if none can be watched. */
static ebs_error *check_matches(const ebs_plan *plan)
{
    const ebs_criteria *criteria = plan->criteria;
    g_autoptr(GArray) pids = ebs_criteria_list_matches(criteria);
    if (!pids->len && criteria->name)
        return ebs_error_usage(
            "no process%s has a name that matches '%.60s'; 'ps -e' lists the names, and --pid "
            "\"$(pgrep -f TEXT)\" looks in the arguments too (--activity-name names the activity)",
            criteria->cgroup                 ? " of that cgroup"
            : criteria->user != EBS_ANY_USER ? " of that user"
                                             : "",
            plan->activity->process_name);
    if (!pids->len)
        ebs_notice(plan->notices, "the target had no process at the start");
    g_autoptr(ebs_error) refusal = NULL;
    EBS_EACH(pid_t, pid, pids) {
        if (*pid == getpid() || ebs_proc_has_ended(*pid))
            continue;
        g_clear_pointer(&refusal, ebs_error_free);
        if (!(refusal = check_access("process", *pid)))
            break;
    }
    return g_steal_pointer(&refusal);
}

/* A descriptor of the cgroup, if the kernel will confine events to it; else -1. */
static int open_cgroup(const ebs_plan *plan)
{
    const ebs_criteria *criteria = plan->criteria;
    if (!ebs_criteria_is_cgroup_alone(criteria) || !criteria->cgroup->has_events)
        return -1;
    struct perf_event_attr dummy = ebs_counter_dummy();
    ebs_autoclose int cgroup = open(criteria->cgroup->folder, O_RDONLY | O_CLOEXEC);
    ebs_autoclose int event =
        ebs_counter_open_in_cgroup(&dummy, cgroup, hwloc_bitmap_first(plan->online), -1);
    return event >= 0 ? ebs_steal_fd(&cgroup) : -1;
}

static ebs_error *plan_criteria(ebs_plan *plan)
{
    EBS_TRY(ebs_criteria_new(plan->activity, &plan->criteria));
    plan->cgroup_fd = open_cgroup(plan);
    plan->target = plan->cgroup_fd >= 0 ? EBS_TARGET_CGROUP : EBS_TARGET_MATCHES;
    g_autoptr(ebs_error) error = check_matches(plan);
    return plan->target == EBS_TARGET_MATCHES ? g_steal_pointer(&error) : NULL;
}

static ebs_error *plan_machine(ebs_plan *plan, bool privileged)
{
    plan->target = privileged ? EBS_TARGET_MACHINE : EBS_TARGET_OWN_PROCESSES;
    if (privileged)
        return NULL;
    g_autofree char *advice = ebs_advice_for_cpu_wide_events();
    return ebs_plan_leave_out(
        plan, true, "only your own processes can be sampled, not the whole machine", advice);
}

/* Whoever wrote `--name postgres -- pgbench` may have meant the running server. */
static void note_ambiguous_name(const ebs_plan *plan)
{
    const char *text = plan->activity->name;
    g_autoptr(GRegex) name = plan->activity->named_by_name_option && *text
                                 ? g_regex_new(text, G_REGEX_RAW, 0, NULL)
                                 : NULL;
    ebs_criteria named = {.user = EBS_ANY_USER, .name = name};
    g_autoptr(GArray) pids = name ? ebs_criteria_list_matches(&named) : NULL;
    if (pids && pids->len)
        ebs_notice(plan->notices,
                   "beside a command, --pid or --system-wide, --name only names the activity, as "
                   "--activity-name does; alone, it would choose the processes called '%.60s'",
                   text);
}

ebs_error *ebs_plan_check_attached(const ebs_activity *activity)
{
    EBS_EACH(pid_t, pid, activity->pids)
        EBS_TRY(check_process(*pid));
    EBS_EACH(pid_t, tid, activity->tids)
        EBS_TRY(check_thread(*tid));
    return NULL;
}

ebs_error *ebs_plan_target(ebs_plan *plan, bool privileged)
{
    const ebs_activity *activity = plan->activity;
    note_ambiguous_name(plan);
    if (activity->pids->len)
        plan->target = EBS_TARGET_PROCESSES;
    else if (activity->tids->len)
        plan->target = EBS_TARGET_THREADS;
    else if (ebs_activity_has_criteria(activity))
        EBS_TRY(ebs_error_at(plan_criteria(plan), activity->target_place));
    else if (activity->command && !activity->system_wide)
        plan->target = EBS_TARGET_APPLICATION;
    else
        EBS_TRY(plan_machine(plan, privileged));
    if (plan->in_pid_namespace && ebs_target_is_cpu_wide(plan->target))
        ebs_notice(plan->notices, "ebs runs in a PID namespace: threads outside it have no "
                                  "names, symbols or switches; run it on the host to see them");
    return NULL;
}
