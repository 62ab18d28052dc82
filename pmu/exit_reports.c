#include "pmu/exit_reports.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "pmu/counter.h"
#include "pmu/ring.h"

bool ebs_kernel_reports_exits(void)
{
    int cpu = sched_getcpu();
    ebs_ring ring;
    if (ebs_ring_open_on_task(&ring, 0, cpu, (size_t)getpagesize()))
        return false;
    struct perf_event_attr attr = ebs_counter_dummy();
    attr.disabled = 0;
    attr.inherit = attr.inherit_stat = attr.use_clockid = 1;
    attr.clockid = EBS_RING_CLOCK;
    int fd = MAX(ebs_counter_open(&attr, 0, cpu, -1), -1);
    if (fd >= 0 && !ebs_ring_connect(&ring, fd)) {
        /* Unlike fork, this sends no SIGCHLD, which the run loop would take for the application's.
         */
        pid_t child = (pid_t)syscall(SYS_clone, 0L, NULL, NULL, NULL, NULL);
        if (!child)
            syscall(SYS_exit, 0);
        if (child > 0)
            waitpid(child, NULL, __WALL);
    }
    bool reported = ebs_ring_refresh(&ring);
    ebs_close(&fd);
    ebs_ring_close(&ring);
    return reported;
}
