/* One open perf event. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define EBS_FORMAT_LOST (1U << 4)
#define EBS_READ_FORMAT                                                                            \
    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | EBS_FORMAT_LOST)

typedef struct {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost; /* records; 0 before Linux 6.0 */
} ebs_reading;

/* Returns a close-on-exec descriptor, or -errno. `attr->size` and `read_format` are set here.
 * `tid` is -1 for all tasks, `cpu` is -1 for all CPUs, `leader` is -1 outside a group. */
int ebs_counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader);

/* The same for the tasks of a cgroup and of those below it. `cgroup` is a descriptor of its folder.
 */
int ebs_counter_open_in_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int leader);

/* Whether an event like this opens: 0 or errno. */
int ebs_counter_probe(const struct perf_event_attr *attr, pid_t tid, int cpu);

/* The totals of the event and of all that inherited it. */
bool ebs_counter_read(int fd, ebs_reading *reading);

/* Reaches inherited events too. Members of a group follow their leader. */
void ebs_counter_set_enabled(int fd, bool enabled);

/* The ID that its samples carry, inherited ones included. */
uint64_t ebs_counter_id(int fd);

/* Has a BPF program run at each of its samples, and at those of events inherited from now on. */
void ebs_counter_set_bpf(int fd, int program);

/* A software event that counts nothing: it carries records and measures running time. */
struct perf_event_attr ebs_counter_dummy(void);
