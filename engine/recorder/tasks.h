/* The live threads and processes of the target. Times are on the rings' clock. */
#pragma once

#include "engine/procfs.h"
#include "engine/recorder/address_space.h"
#include "engine/recorder/journal.h"

typedef struct {
    pid_t pid;
    uint32_t first_thread;
    unsigned thread_count;
    ebs_address_space space;
} ebs_process;

typedef enum {
    EBS_TASK_HELD,      /* the application before its exec */
    EBS_TASK_UNDECIDED, /* /proc says only that it is running or could be */
    EBS_TASK_RUNNING,
    EBS_TASK_PREEMPTED,
    EBS_TASK_WAITING,
} ebs_task_state;

/* For engine/recorder/switching.c. */
typedef struct {
    ebs_task_state state;
    int cpu;
    int64_t since_ns;
    uint32_t stack;   /* at its last switch-out */
    int64_t woken_ns; /* 0 unless woken since it last came in */
    uint32_t waker;
    bool woken_early; /* before it had left the CPU */
} ebs_task_schedule;

/* For engine/live/counters.c: which opening of a group of events reaches this task. */
typedef struct {
    bool covered;
    uint8_t doubts; /* ancestors that may or may not have inherited it */
    uint32_t serial;
    int64_t opened_ns; /* 0 if inherited */
} ebs_task_opening;

typedef struct {
    ebs_thread entry;
    char name[EBS_NAME_SIZE];
    pid_t tid;        /* the entry's, until an exec gives it the process's */
    pid_t global_tid; /* in a PID namespace, once known */
    ebs_process *process;
    bool exiting; /* its exit record has come, and its last switch has not */
    int64_t seen_ns;
    int64_t last_fork_ns;
    uint64_t stored_in_batch;
    guint stored_at;
    ebs_task_schedule schedule;
    ebs_task_opening coverage[];
} ebs_task;

enum {
    EBS_ENDED_TASKS = 1024
};

typedef struct {
    ebs_journal *journal;
    ebs_code_files *files;
    bool store_lifetimes;
    size_t coverage_slots;
    GHashTable *by_tid;
    GHashTable *by_global_tid;
    GHashTable *processes;
    uint32_t next_id;
    uint64_t followed; /* so far; IDs also go to threads outside the target */
    struct {
        pid_t tid;
        uint32_t id;
        int64_t time_ns;
    } ended[EBS_ENDED_TASKS];
} ebs_tasks;

/* Set the first four fields before. */
void ebs_tasks_init(ebs_tasks *tasks);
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

/* A task that was there already, with the mappings that /proc gives for a new process. */
ebs_task *ebs_tasks_add_found(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task_status *status,
                              int64_t time_ns);

/* Sets its state and its CPU time so far from /proc. */
void ebs_task_take_status(ebs_task *task, const ebs_task_status *status, int64_t time_ns);

/* The task that has called exec, which now has the process's ID, or NULL. */
ebs_task *ebs_tasks_exec(ebs_tasks *tasks, pid_t pid);

void ebs_tasks_set_global_tid(ebs_tasks *tasks, ebs_task *task, pid_t global_tid);

/* Writes the task's entry again after a change. */
void ebs_tasks_store(ebs_tasks *tasks, ebs_task *task);

/* Frees `task`. */
void ebs_tasks_end(ebs_tasks *tasks, ebs_task *task, int64_t time_ns);

/* An entry for a thread that is not followed. Returns its ID. */
uint32_t ebs_tasks_add_entry(ebs_tasks *tasks, pid_t pid, pid_t tid, const char *name,
                             bool foreign);
