#include "engine/live/newcomers.h"

#include <errno.h>
#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"
#include "pmu/counter.h"
#include "pmu/ring.h"

#define SHORTEST_REST_NS (20 * EBS_MS)
/* A cgroup's events reach a newcomer at once, so only its switches wait for the next look. */
#define CONFINED_REST_NS (50 * EBS_MS)
/* A new process takes its name, user and cgroup within this time, as a rule. */
#define YOUTH_NS (200 * EBS_MS)

enum {
    REST_PER_GLANCE = 50, /* these two bound the share of time spent on looking */
    REST_PER_REVIEW = 200,
    MOST_YOUNG = 512
};

typedef struct {
    pid_t pid;
    int64_t seen_ns;
} young_process;

struct ebs_newcomers {
    const ebs_plan *plan;
    ebs_follower follower;
    pid_t latest_pid;
    GArray *young;
    int64_t next_glance_ns; /* at the young */
    int64_t next_review_ns; /* of all */
    int64_t last_review_cost_ns;
    uint64_t start_ticks; /* of ebs itself */
    unsigned late_processes;
    int64_t missed_cpu_ns;
};

ebs_newcomers *ebs_newcomers_new(const ebs_plan *plan, ebs_follower follower)
{
    ebs_task_status own = {0};
    ebs_proc_status(getpid(), &own);
    ebs_newcomers *self = g_new(ebs_newcomers, 1);
    *self = (ebs_newcomers){
        .plan = plan,
        .follower = follower,
        .latest_pid = ebs_proc_latest_pid(),
        .young = g_array_new(FALSE, FALSE, sizeof(young_process)),
        .next_glance_ns = ebs_criteria_is_cgroup_alone(plan->criteria) ? INT64_MAX : 0,
        .start_ticks = own.start_ticks,
    };
    return self;
}

void ebs_newcomers_free(ebs_newcomers *newcomers)
{
    if (!newcomers)
        return;
    g_array_unref(newcomers->young);
    g_free(newcomers);
}

int64_t ebs_newcomers_next_look_ns(const ebs_newcomers *newcomers)
{
    return MIN(newcomers->next_glance_ns, newcomers->next_review_ns);
}

/* The kernel gives out PIDs in rising order, so the new ones need no listing. */
static GArray *list_young(ebs_newcomers *self, int64_t now_ns)
{
    pid_t latest = ebs_proc_latest_pid();
    for (pid_t pid = MAX(self->latest_pid, latest - MOST_YOUNG) + 1; pid <= latest; pid++)
        if (ebs_proc_process_of(pid) == pid)
            g_array_append_val(self->young, ((young_process){pid, now_ns}));
    self->latest_pid = latest;
    guint grown = 0;
    EBS_EACH(young_process, process, self->young)
        grown += now_ns - process->seen_ns > YOUTH_NS;
    g_array_remove_range(self->young, 0, grown);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH(young_process, process, self->young)
        g_array_append_val(pids, process->pid);
    return pids;
}

static bool may_watch(const ebs_newcomers *self, pid_t tid)
{
    if (ebs_proc_is_gone(tid) || ebs_proc_process_of(tid) == getpid())
        return false;
    struct perf_event_attr dummy = ebs_counter_dummy();
    int errnum = self->plan->target == EBS_TARGET_CGROUP ? 0 : ebs_counter_probe(&dummy, tid, -1);
    if (errnum == EACCES || errnum == EPERM)
        ebs_notice(self->plan->notices, EBS_FORBIDDEN_NOTICE);
    return !errnum;
}

static bool has_newcomer(const ebs_newcomers *self, GArray *tids)
{
    guint kept = 0;
    EBS_EACH(pid_t, tid, tids)
        if (!self->follower.is_followed(self->follower.context, *tid))
            g_array_index(tids, pid_t, kept++) = *tid;
    ebs_criteria_keep_matches(self->plan->criteria, g_array_set_size(tids, kept));
    EBS_EACH(pid_t, tid, tids)
        if (may_watch(self, *tid))
            return true;
    return false;
}

bool ebs_newcomers_look(ebs_newcomers *newcomers)
{
    int64_t now_ns = ebs_ring_now_ns();
    if (now_ns < ebs_newcomers_next_look_ns(newcomers))
        return false;
    int64_t started_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const ebs_follower *follower = &newcomers->follower;
    bool reviews = now_ns >= newcomers->next_review_ns;
    if (reviews && follower->review)
        follower->review(follower->context);
    g_autoptr(GArray) tids = reviews ? ebs_criteria_list_candidates(newcomers->plan->criteria)
                                     : list_young(newcomers, now_ns);
    bool found = has_newcomer(newcomers, tids);
    int64_t spent_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns,
            shortest_ns =
                newcomers->plan->target == EBS_TARGET_CGROUP ? CONFINED_REST_NS : SHORTEST_REST_NS;
    if (reviews) {
        /* One that had leavers to deal with is no measure of the next. */
        int64_t usual_ns = MIN(spent_ns, newcomers->last_review_cost_ns);
        newcomers->last_review_cost_ns = spent_ns;
        newcomers->next_review_ns = now_ns + MAX(shortest_ns, REST_PER_REVIEW * usual_ns);
    } else {
        newcomers->next_glance_ns = now_ns + MAX(shortest_ns, REST_PER_GLANCE * spent_ns);
    }
    return found;
}

/* How long an older process has met the criteria is not known, so only its number counts. */
void ebs_newcomers_note_attached(ebs_newcomers *newcomers, pid_t pid, pid_t tid)
{
    ebs_task_status status;
    newcomers->late_processes += tid == pid;
    if (ebs_proc_status(tid, &status) && status.start_ticks >= newcomers->start_ticks)
        newcomers->missed_cpu_ns += ebs_proc_cpu_ns(tid);
}

void ebs_newcomers_add_notice(const ebs_newcomers *newcomers)
{
    unsigned count = newcomers->late_processes;
    if (count)
        ebs_notice(newcomers->plan->notices,
                   "%u process%s joined the target, and used %.3f s of CPU time before ebs found "
                   "%s; one that lives for less than 20 ms may not be found at all, except by "
                   "--cgroup or --system-wide as root",
                   count, count == 1 ? "" : "es", ebs_seconds(newcomers->missed_cpu_ns),
                   count == 1 ? "it" : "them");
}
