/* The live threads and processes of the target. Times are on the source's clock. */
#pragma once

#include "engine/recorder/address_space.h"
#include "engine/recorder/journal.h"

typedef struct {
    pid_t pid;
    uint32_t first_thread;
    unsigned thread_count;
    ebs_address_space space;
    char *command_line; /* or NULL */
    bool command_line_inherited;
    int64_t exec_ns; /* 0 unless its command line is still to be read */
} ebs_process;

typedef enum {
    EBS_TASK_HELD,      /* the application before its exec */
    EBS_TASK_UNDECIDED, /* the machine says only that it is running or could be */
    EBS_TASK_UNKNOWN,   /* there is no machine to ask */
    EBS_TASK_RUNNING,
    EBS_TASK_PREEMPTED,
    EBS_TASK_WAITING,
} ebs_task_state;

/* For engine/recorder/switching.c. */
typedef struct {
    ebs_task_state state;
    int cpu;
    int64_t since_ns;

    /* The rest is about its present wait, and is forgotten when it comes in. */
    uint32_t stack;
    uint64_t futex;   /* or 0 */
    uint32_t holder;  /* of the futex, when the task was found */
    int64_t woken_ns; /* 0 unless it has been woken */
    uint32_t waker;
    bool woken_early; /* before it had left the CPU */
    uint32_t waker_stack;
    int64_t waker_stack_ns;
    uint64_t woken_in_batch; /* where its wake-up was written */
    guint woken_at;
} ebs_task_schedule;

static inline ebs_task_schedule ebs_task_schedule_new(ebs_task_state state, int cpu,
                                                      int64_t since_ns)
{
    return (ebs_task_schedule){.state = state,
                               .cpu = cpu,
                               .since_ns = since_ns,
                               .stack = EBS_NONE,
                               .holder = EBS_NONE,
                               .waker_stack = EBS_NONE};
}

typedef struct {
    ebs_thread entry;
    char name[EBS_NAME_SIZE];
    pid_t tid; /* the entry's, until an exec gives it the process's */
    ebs_process *process;
    bool exiting; /* its exit record has come, and its last switch has not */
    int64_t seen_ns;
    char *cgroup;          /* a GRefString, or NULL */
    int64_t cgroup_due_ns; /* when a sample makes it worth asking again */
    bool sampled_since_cgroup;
    uint64_t stack_pointer; /* the last that lay in a stack of its own; 0 unless data is followed */
    uint64_t stored_in_batch;
    guint stored_at;
    ebs_task_schedule schedule;
} ebs_task;

enum {
    EBS_ENDED_TASKS = 1024
};

typedef struct {
    ebs_journal *journal;
    ebs_code_files *files;
    const ebs_machine *machine;
    const ebs_setup *setup;
    const char *cgroup; /* if not NULL, tasks are followed only while they are within it */
    GHashTable *by_tid;
    GHashTable *processes;
    GQueue execs; /* the PIDs of processes with an `exec_ns`, the oldest first */
    uint32_t next_id;
    struct {
        pid_t tid;
        uint32_t id;
        int64_t time_ns;
    } ended[EBS_ENDED_TASKS];
} ebs_tasks;

void ebs_tasks_init(ebs_tasks *tasks, ebs_journal *journal, ebs_code_files *files,
                    const ebs_setup *setup);
void ebs_tasks_clear(ebs_tasks *tasks);

static inline ebs_task *ebs_tasks_find(const ebs_tasks *tasks, pid_t tid)
{
    return g_hash_table_lookup(tasks->by_tid, GINT_TO_POINTER(tid));
}

/* A task runs on for a moment after its exit record. Its ID in that moment, or EBS_NONE. */
uint32_t ebs_tasks_just_ended(const ebs_tasks *tasks, pid_t tid, int64_t time_ns);

/* A task made by `parent`, which is NULL if it is not known. */
ebs_task *ebs_tasks_add_born(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task *parent,
                             int64_t time_ns);

/* A task that was there already, with the mappings that the machine gives for a new process. */
ebs_task *ebs_tasks_add_found(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task_status *status,
                              int64_t time_ns);

/* What the machine says of any task now: false or 0 if it is gone, or if there is no machine. */
bool ebs_tasks_describe(const ebs_tasks *tasks, pid_t tid, ebs_task_status *status);
int64_t ebs_tasks_cpu_ns(const ebs_tasks *tasks, pid_t tid);

/* Sets its state, and asks the machine for its CPU time so far. */
void ebs_tasks_take_status(const ebs_tasks *tasks, ebs_task *task, const ebs_task_status *status,
                           int64_t time_ns);

/* The one thread of a process that is left after an exec, or NULL. */
ebs_task *ebs_tasks_exec_caller(const ebs_tasks *tasks, pid_t pid);

/* Gives the caller its process's ID, and the process an empty address space. */
void ebs_tasks_exec(ebs_tasks *tasks, ebs_task *caller);

/* Reading a command line costs about as much as all else about a short process. So it is read only
 * for those that are still there a moment after their exec. */
void ebs_tasks_read_new_command_lines(ebs_tasks *tasks);

/* A forked process may give itself a title, as PostgreSQL's do, and no record tells of that. This
 * asks once for each process that has been forked since the last call. */
void ebs_tasks_read_forked_command_lines(ebs_tasks *tasks);

/* Asks the machine for the task's cgroup. */
void ebs_tasks_read_cgroup(ebs_tasks *tasks, ebs_task *task);

/* No record tells of a move to another cgroup. Most come early in a task's life, so the machine is
 * asked at ever longer intervals, and only about tasks that have samples. */
static inline void ebs_tasks_note_sample(ebs_tasks *tasks, ebs_task *task)
{
    task->sampled_since_cgroup = true;
    if (tasks->journal->status.time_ns >= task->cgroup_due_ns)
        ebs_tasks_read_cgroup(tasks, task);
}

/* Writes the task's entry again after a change. */
void ebs_tasks_store(ebs_tasks *tasks, ebs_task *task);

/* Writes its entry for the last time, and frees `task`. */
void ebs_tasks_remove(ebs_tasks *tasks, ebs_task *task, int64_t time_ns);

/* An entry for a thread that is not followed. Returns its ID. */
uint32_t ebs_tasks_add_entry(ebs_tasks *tasks, pid_t pid, pid_t tid, const char *name,
                             bool foreign);
