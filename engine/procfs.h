/* What /proc tells of tasks and CPUs. Where /proc belongs to another PID namespace, no task is
 * found in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cpumask/mask.h"

enum {
    EBS_NAME_SIZE = 64
};

typedef struct {
    char name[EBS_NAME_SIZE];
    char state; /* 'R', 'S', 'Z' and so on */
    pid_t parent_pid;
    int nice;
    int thread_count;
    uint64_t start_ticks; /* tells apart two tasks with one TID */
    int cpu;              /* where it last ran */
} ebs_task_status;

bool ebs_proc_status(pid_t tid, ebs_task_status *status);
pid_t ebs_proc_process_of(pid_t tid); /* 0 if it is gone */
bool ebs_proc_has_ended(pid_t pid);   /* all its threads */
bool ebs_proc_is_gone(pid_t tid);     /* this thread, for certain */
int64_t ebs_proc_cpu_ns(pid_t tid);
bool ebs_proc_in_pid_namespace(void);

/* These give arrays of pid_t. */
GArray *ebs_proc_threads(pid_t pid);
unsigned ebs_proc_thread_count(pid_t pid);
GArray *ebs_proc_processes(bool own_only);
GArray *ebs_proc_family(const pid_t *roots, size_t count); /* and all their live descendants */

typedef struct {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;
    uint64_t generation; /* 0 if not known */
    const char *path;
    int64_t realtime_ns; /* when it was seen */
} ebs_mapping_report;

/* Visits the executable mappings of a thread's process. */
void ebs_proc_mappings(pid_t tid, void (*visit)(void *context, const ebs_mapping_report *report),
                       void *context);

typedef struct {
    int64_t idle_ns;
    int64_t stolen_ns;
    int online; /* how many of the CPUs are */
} ebs_cpu_times;

/* Sums since boot, good to 10 ms a CPU. An offline CPU counts as it was last seen. */
ebs_cpu_times ebs_proc_cpu_times(const ebs_cpuset *cpus);
