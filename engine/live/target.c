#include "engine/live/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "engine/procfs.h"

void ebs_target_init(ebs_target *target, const ebs_plan *plan, pid_t application)
{
    *target = (ebs_target){plan->target, application, plan->activity->pids,
                           g_array_new(FALSE, FALSE, sizeof(int))};
    EBS_EACH(pid_t, pid, target->attached) {
        int pidfd = (int)syscall(SYS_pidfd_open, *pid, 0);
        g_array_append_val(target->pidfds, pidfd);
    }
}

void ebs_target_clear(ebs_target *target)
{
    if (!target->pidfds)
        return;
    EBS_EACH(int, pidfd, target->pidfds)
        ebs_close(pidfd);
    g_clear_pointer(&target->pidfds, g_array_unref);
}

GArray *ebs_target_processes(const ebs_target *target)
{
    if (target->kind == EBS_TARGET_MACHINE)
        return ebs_proc_processes(false);
    GArray *pids = target->kind == EBS_TARGET_OWN_PROCESSES ? ebs_proc_processes(true)
                   : target->kind == EBS_TARGET_APPLICATION
                       ? ebs_proc_family(&target->application, 1)
                       : ebs_proc_family((pid_t *)target->attached->data, target->attached->len);
    for (guint i = pids->len; i-- > 0;)
        if (g_array_index(pids, pid_t, i) == getpid())
            g_array_remove_index(pids, i);
    return pids;
}

GArray *ebs_target_threads(const ebs_target *target)
{
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) pids = ebs_target_processes(target);
    EBS_EACH(pid_t, pid, pids) {
        g_autoptr(GArray) threads = ebs_proc_threads(*pid);
        g_array_append_vals(tids, threads->data, threads->len);
    }
    return tids;
}

bool ebs_target_is_attached(const ebs_target *target, int *exit_fd)
{
    for (guint i = 0; i < target->attached->len; i++) {
        *exit_fd = g_array_index(target->pidfds, int, i);
        if (*exit_fd >= 0 ? poll(&(struct pollfd){*exit_fd, POLLIN, 0}, 1, 0) != 1
                          : !ebs_proc_has_ended(g_array_index(target->attached, pid_t, i)))
            return true;
    }
    return false;
}

bool ebs_target_may_skip(ebs_target_kind kind, int errnum)
{
    bool has_strangers = kind == EBS_TARGET_OWN_PROCESSES || kind == EBS_TARGET_MACHINE;
    return errnum == ESRCH || (has_strangers && (errnum == EACCES || errnum == EPERM));
}
