/* What /proc tells of tasks and CPUs. Where /proc belongs to another PID namespace, no task is
 * found in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cpumask/mask.h"
#include "engine/recorder/machine.h"

/* The text of /proc/TID/task/TID/NAME, or NULL with errno set. */
char *ebs_proc_task_file(pid_t tid, const char *name);

bool ebs_proc_status(pid_t tid, ebs_task_status *status);
pid_t ebs_proc_process_of(pid_t tid); /* 0 if it is gone */
pid_t ebs_proc_own_tid(pid_t tid);    /* in its own PID namespace */
bool ebs_proc_has_ended(pid_t pid);   /* all its threads */
bool ebs_proc_is_gone(pid_t tid);     /* this thread, for certain */
int64_t ebs_proc_cpu_ns(pid_t tid);
char *ebs_proc_command_line(pid_t pid);  /* its start, with spaces; NULL if it has none */
pid_t ebs_proc_innermost_tid(pid_t tid); /* as it sees itself, in its own PID namespace; or 0 */
bool ebs_proc_in_pid_namespace(void);
bool ebs_proc_is_owned_by(pid_t tid, uid_t user); /* as its effective user */
pid_t ebs_proc_latest_pid(void); /* the last that the kernel gave to a process or thread */

/* These give arrays of pid_t. */
GArray *ebs_proc_threads(pid_t pid);
unsigned ebs_proc_thread_count(pid_t pid);
GArray *ebs_proc_processes(bool own_only);
GArray *ebs_proc_family(const pid_t *roots, size_t count); /* and all their live descendants */

/* Visits the executable mappings of a thread's process. */
void ebs_proc_mappings(pid_t tid, ebs_mapping_visitor visit, void *context);

typedef struct {
    int64_t idle_ns;
    int64_t stolen_ns;
    int online; /* how many of the CPUs are */
} ebs_cpu_times;

/* Sums since boot, good to 10 ms a CPU. An offline CPU counts as it was last seen. */
ebs_cpu_times ebs_proc_cpu_times(const ebs_cpuset *cpus);
