/* What passes between a source and the recorder; recorder.h says how. */
#pragma once

#include <sys/types.h>

#include "result/writer.h"

enum {
    EBS_TID_HIDDEN = -2, /* a task that has no TID in the source's PID namespace */
    EBS_GAP_KINDS = EBS_LOST_MARKS + 1
};

/* How the recorder learned of a task. */
typedef enum {
    EBS_TASK_FORKED,  /* from its fork record */
    EBS_TASK_ADOPTED, /* another record named it, though no fork announced it */
    EBS_TASK_GIVEN,   /* from ebs_recorder_add_held or ebs_recorder_add_task */
} ebs_task_arrival;

/* For a source that keeps something of its own for each task. Set all three functions or none. */
typedef struct {
    void *context;
    /* `parent_tid` is 0 unless the task was forked by one that is followed. */
    void (*added)(void *context, pid_t tid, pid_t parent_tid, ebs_task_arrival arrival);
    /* A thread that calls exec takes its process's ID. */
    void (*renumbered)(void *context, pid_t old_tid, pid_t tid);
    void (*removed)(void *context, pid_t tid);
} ebs_task_observer;

/* Sees each batch on the writing thread, just after it was written. `has_all_marks` is set for one
 * that the source asked for, which it does only after it has given all that it had. */
typedef struct {
    void *context;
    void (*written)(void *context, const ebs_setup *setup, const ebs_batch *batch,
                    bool has_all_marks);
} ebs_batch_observer;

typedef struct {
    bool out;
    bool preempted; /* going out, though it could run on */
    bool cpu_wide;  /* it may be about a task that is not followed, and names the other task */
    pid_t other_pid;
    pid_t other_tid; /* the next task when going out, else the previous; like an origin's `tid` */
} ebs_switch_record;

/* A task that was found blocked. */
typedef struct {
    pid_t tid;
    int64_t since_ns; /* the rest was read after this, so a later switch makes it stale */
    uint64_t pc;      /* 0 for a kernel thread */
    uint64_t sp;
    const uint8_t *stack; /* copied upwards from `sp` */
    size_t stack_size;
    const uint64_t *kernel_chain; /* return addresses, the innermost first */
    size_t kernel_length;
    uint64_t futex;   /* or 0 */
    pid_t holder_tid; /* of the futex, or 0 */
} ebs_blocked_task;

/* What an event's counter says so far. */
typedef struct {
    uint64_t count;          /* not scaled */
    double running_fraction; /* the share of the time that it had a counter */
    uint64_t lost;           /* samples */
} ebs_event_reading;

typedef struct {
    int64_t epoch_ns; /* the result's time 0; INT64_MAX before the start */
    int64_t time_ns;  /* the latest */
    bool sampling;    /* within a window */
    ebs_stop_reason stop_reason;
    uint64_t samples;
    uint64_t lost[EBS_GAP_KINDS];
    uint64_t size; /* of the file, as far as it is known to be written */
} ebs_recorder_status;

/* How much copied stack the samples needed. */
typedef struct {
    uint64_t samples;
    uint64_t cut; /* for want of a larger copy */
    size_t most_used;
} ebs_stack_demand;
