#include "pmu/counter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmu/limits.h"

static int open_event(const struct perf_event_attr *attr, int task_or_cgroup, int cpu, int leader,
                      unsigned long flags)
{
    if (ebs_limit_filtered()) /* the filter may be one that kills */
        return -EPERM;
    struct perf_event_attr full = *attr;
    full.size = sizeof full;
    full.read_format = EBS_READ_FORMAT;
    long fd = syscall(SYS_perf_event_open, &full, task_or_cgroup, cpu, leader, flags);
    if (fd < 0 && errno == EINVAL) {
        full.read_format &= ~EBS_FORMAT_LOST;
        fd = syscall(SYS_perf_event_open, &full, task_or_cgroup, cpu, leader, flags);
    }
    return fd < 0 ? -errno : (int)fd;
}

int ebs_counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
    return open_event(attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int ebs_counter_open_in_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int leader)
{
    return open_event(attr, cgroup, cpu, leader, PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

int ebs_counter_probe(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    struct perf_event_attr idle = *attr;
    idle.disabled = 1;
    int fd = ebs_counter_open(&idle, tid, cpu, -1);
    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

bool ebs_counter_read(int fd, ebs_reading *reading)
{
    *reading = (ebs_reading){0};
    return read(fd, reading, sizeof *reading) > 0;
}

void ebs_counter_set_enabled(int fd, bool enabled)
{
    ioctl(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void ebs_counter_set_bpf(int fd, int program)
{
    ioctl(fd, PERF_EVENT_IOC_SET_BPF, program);
}

uint64_t ebs_counter_id(int fd)
{
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    return id;
}

struct perf_event_attr ebs_counter_dummy(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}
