#include "engine/live/target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "engine/procfs.h"
#include "pmu/counter.h"

static GArray *new_descriptors(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)ebs_close);
    return fds;
}

/* On a CPU that has other events, the kernel does not start a cgroup's clock when the first cgroup
 * event is turned on, and that event's time can then grow by the machine's uptime. A dummy that is
 * turned on first, and stays on, takes the jump in place of the events that count. */
static GArray *open_cgroup_dummies(const ebs_plan *plan)
{
    GArray *fds = new_descriptors();
    struct perf_event_attr dummy = ebs_counter_dummy();
    EBS_EACH_CPU(cpu, plan->cpus) {
        int fd =
            plan->cgroup_fd < 0 ? -1 : ebs_counter_open_in_cgroup(&dummy, plan->cgroup_fd, cpu, -1);
        if (fd >= 0)
            g_array_append_val(fds, fd);
    }
    return fds;
}

/* A clock that has begun in that way moves only when its CPU switches to another cgroup, which a
 * busy one may never do, or when an event is turned on there. */
void ebs_target_update_cgroup_clocks(const ebs_target *target)
{
    EBS_EACH(int, fd, target->cgroup_dummies) {
        ebs_counter_set_enabled(*fd, false);
        ebs_counter_set_enabled(*fd, true);
    }
}

void ebs_target_init(ebs_target *target, const ebs_plan *plan, pid_t application)
{
    *target = (ebs_target){.kind = plan->target,
                           .criteria = plan->criteria,
                           .application = application,
                           .attached = ebs_activity_attached(plan->activity),
                           .pidfds = new_descriptors(),
                           .cgroup_dummies = open_cgroup_dummies(plan)};
    EBS_EACH(pid_t, pid, target->attached) {
        int pidfd = target->kind == EBS_TARGET_THREADS ? -1 : (int)syscall(SYS_pidfd_open, *pid, 0);
        g_array_append_val(target->pidfds, pidfd);
    }
}

void ebs_target_clear(ebs_target *target)
{
    g_clear_pointer(&target->pidfds, g_array_unref);
    g_clear_pointer(&target->cgroup_dummies, g_array_unref);
}

static GArray *processes_of(const GArray *tids)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EBS_EACH(pid_t, tid, tids) {
        pid_t pid = ebs_proc_process_of(*tid);
        if (pid && g_hash_table_add(seen, GINT_TO_POINTER(pid)))
            g_array_append_val(pids, pid);
    }
    return pids;
}

static GArray *matching_processes(const ebs_criteria *criteria)
{
    g_autoptr(GArray) matches = ebs_criteria_list_matches(criteria);
    if (!criteria->name)
        return processes_of(matches);
    GArray *family = ebs_proc_family((pid_t *)matches->data, matches->len);
    ebs_criteria_keep_members(criteria, family);
    return family;
}

static GArray *list_processes(const ebs_target *target)
{
    switch (target->kind) {
    case EBS_TARGET_APPLICATION:
        return ebs_proc_family(&target->application, 1);
    case EBS_TARGET_PROCESSES:
        return ebs_proc_family((pid_t *)target->attached->data, target->attached->len);
    case EBS_TARGET_THREADS:
        return processes_of(target->attached);
    case EBS_TARGET_CGROUP:
    case EBS_TARGET_MATCHES:
        return matching_processes(target->criteria);
    default:
        return ebs_proc_processes(target->kind == EBS_TARGET_OWN_PROCESSES);
    }
}

GArray *ebs_target_processes(const ebs_target *target)
{
    GArray *pids = list_processes(target);
    for (guint i = pids->len; !ebs_target_is_cpu_wide(target->kind) && i-- > 0;)
        if (g_array_index(pids, pid_t, i) == getpid())
            g_array_remove_index(pids, i);
    return pids;
}

GHashTable *ebs_target_chosen_threads(const ebs_target *target)
{
    if (target->criteria && target->criteria->cgroup)
        return ebs_cgroup_threads(target->criteria->cgroup);
    if (target->kind != EBS_TARGET_THREADS)
        return NULL;
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    EBS_EACH(pid_t, tid, target->attached)
        g_hash_table_add(chosen, GINT_TO_POINTER(*tid));
    return chosen;
}

static void drop_members(const ebs_criteria *criteria, GArray *tids)
{
    g_autoptr(GArray) members = g_array_copy(tids);
    ebs_criteria_keep_members(criteria, members);
    guint kept = 0, next_member = 0;
    EBS_EACH(pid_t, tid, tids) {
        if (next_member < members->len && g_array_index(members, pid_t, next_member) == *tid)
            next_member++;
        else
            g_array_index(tids, pid_t, kept++) = *tid;
    }
    g_array_set_size(tids, kept);
}

/* One listing can miss a task that moves between two cgroups of the target meanwhile. */
void ebs_target_keep_leavers(const ebs_target *target, GArray *tids)
{
    drop_members(target->criteria, tids);
    drop_members(target->criteria, tids);
}

bool ebs_target_renew_cgroup(const ebs_plan *plan)
{
    if (plan->cgroup_fd < 0)
        return false;
    ebs_autoclose int fd = open(plan->criteria->cgroup->folder, O_RDONLY | O_CLOEXEC);
    struct stat old, new;
    if (fstat(fd, &new) != 0 || fstat(plan->cgroup_fd, &old) != 0 || new.st_ino == old.st_ino ||
        dup3(fd, plan->cgroup_fd, O_CLOEXEC) < 0)
        return false;
    ebs_notice(plan->notices, "the cgroup was removed and made again, as when a unit restarts; the "
                              "first moments of the new one, usually 50 ms at most, are missing");
    return true;
}

GArray *ebs_target_threads(const ebs_target *target)
{
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) pids = ebs_target_processes(target);
    g_autoptr(GHashTable) chosen = ebs_target_chosen_threads(target);
    EBS_EACH(pid_t, pid, pids) {
        g_autoptr(GArray) threads = ebs_proc_threads(*pid);
        EBS_EACH(pid_t, tid, threads)
            if (ebs_is_chosen(chosen, *tid))
                g_array_append_val(tids, *tid);
    }
    return tids;
}

bool ebs_target_is_attached(const ebs_target *target, int *exit_fd)
{
    for (guint i = 0; i < target->attached->len; i++) {
        *exit_fd = g_array_index(target->pidfds, int, i);
        pid_t id = g_array_index(target->attached, pid_t, i);
        if (*exit_fd >= 0 ? poll(&(struct pollfd){*exit_fd, POLLIN, 0}, 1, 0) != 1
            : target->kind == EBS_TARGET_THREADS ? !ebs_proc_is_gone(id)
                                                 : !ebs_proc_has_ended(id))
            return true;
    }
    return false;
}

bool ebs_target_may_skip(ebs_target_kind kind, int errnum)
{
    bool has_strangers = kind == EBS_TARGET_OWN_PROCESSES || kind == EBS_TARGET_MATCHES ||
                         ebs_target_is_cpu_wide(kind);
    return errnum == ESRCH || (has_strangers && (errnum == EACCES || errnum == EPERM));
}
