/* Follows tasks through forks, execs, switches and exits: decides which lifetime a record's TID
 * means, though TIDs are used again and records are lost. Each call is at the journal's time. */
#pragma once

#include "engine/recorder/neighbours.h"
#include "engine/recorder/switching.h"
#include "pmu/decode.h"

enum {
    EBS_STAND_INS = 3
};

typedef struct {
    const ebs_setup *setup;
    bool descendants_only;
    ebs_task_observer observer;
    ebs_tasks tasks;
    ebs_switching switching;
    ebs_neighbours neighbours;
    GArray *cpus;
    uint32_t stand_ins[EBS_STAND_INS]; /* threads for the samples of no task */
    int64_t last_mapping_loss_ns;
} ebs_tracker;

/* Set the first three fields before. */
void ebs_tracker_init(ebs_tracker *tracker, ebs_journal *journal, ebs_code_files *files);
void ebs_tracker_clear(ebs_tracker *tracker);

/* A task that a record names, though no fork announced it. NULL if it is not to be followed. */
ebs_task *ebs_tracker_adopt(ebs_tracker *tracker, pid_t pid, pid_t tid);

static inline ebs_task *ebs_tracker_find_or_adopt(ebs_tracker *tracker, pid_t pid, pid_t tid)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, tid);
    return task ? task : ebs_tracker_adopt(tracker, pid, tid);
}

/* The thread ID for a sample of no live task: one that is past its exit, or the idle task. */
uint32_t ebs_tracker_stand_in(ebs_tracker *tracker, const ebs_sample_id *origin);

/* recorder.h describes these. */
bool ebs_tracker_knows(const ebs_tracker *tracker, pid_t tid);
void ebs_tracker_add_held(ebs_tracker *tracker, pid_t pid, int nice);
void ebs_tracker_add(ebs_tracker *tracker, pid_t pid, pid_t tid, const ebs_task_status *status);
void ebs_tracker_remove(ebs_tracker *tracker, pid_t tid);
void ebs_tracker_lose(ebs_tracker *tracker, const ebs_sample_id *origin);
void ebs_tracker_fork(ebs_tracker *tracker, const ebs_sample_id *origin, pid_t parent_pid,
                      pid_t parent_tid);
void ebs_tracker_comm(ebs_tracker *tracker, const ebs_sample_id *origin, const char *name,
                      bool exec);
void ebs_tracker_exit(ebs_tracker *tracker, const ebs_sample_id *origin);
void ebs_tracker_switch(ebs_tracker *tracker, const ebs_sample_id *origin,
                        const ebs_switch_record *record);
void ebs_tracker_wakeup(ebs_tracker *tracker, const ebs_sample_id *origin, pid_t woken_tid,
                        bool by_interrupt);
void ebs_tracker_loss(ebs_tracker *tracker, ebs_gap_kind kind, int cpu);

/* Ends the tasks that have exited and still wait for their last switch. */
void ebs_tracker_end_exiting(ebs_tracker *tracker);
