/* Turns decoded records into a result. A source (the live rings, a perf.data file or a test's
 * script) gives them in order of time, from one thread. The recorder keeps the tasks and their
 * mappings, unwinds and numbers the stacks, and has a second thread name and write them. It makes
 * no system call about the recorded machine: see machine.h.
 *
 * Times are nanoseconds on the source's clock; one that runs backwards counts as the latest so far.
 * A record's origin is the task that was on the CPU. Its `cpu` is -1 if that is not known. Its
 * `tid` is 0 for the idle task, -1 if not known, or EBS_TID_HIDDEN. */
#pragma once

#include "base/notices.h"
#include "engine/recorder/machine.h"
#include "engine/recorder/types.h"
#include "pmu/decode.h"
#include "runtime/runtime.h"

typedef struct {
    const ebs_setup *setup; /* borrowed until the recorder is freed; its `has_` flags are obeyed */
    const ebs_machine *machine;
    ebs_notices *notices;   /* borrowed: the source's and the recorder's all go into the result */
    ebs_runtimes *runtimes; /* borrowed; NULL unless the processes are there to be read */
    ebs_task_observer observer;
    bool descendants_only; /* the records cover other tasks too: follow only forks of known ones */
    const char *cgroup;    /* borrowed: the path of one that holds all that is followed, or NULL */
    bool small_segments;   /* for less memory, at the cost of repeating names more often */
    uint64_t max_samples;  /* the recorder stops itself at these; 0 for no limit */
    uint64_t max_size;
} ebs_recorder_options;

typedef struct ebs_recorder ebs_recorder;

ebs_recorder *ebs_recorder_new(const ebs_recorder_options *options);
void ebs_recorder_free(ebs_recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_recorder, ebs_recorder_free)

/* Makes it write to a store, which it borrows, in place of the `fd` below. */
void ebs_recorder_use_store(ebs_recorder *recorder, ebs_store *store, ebs_batch_observer observer);

/* Writes the setup to `fd`, which it borrows. `epoch_ns` is the result's time 0. Records that come
 * before this call only build up the tasks and mappings. */
ebs_error *ebs_recorder_start(ebs_recorder *recorder, int fd, int64_t epoch_ns);

/* Begins or ends a window at the latest time. Samples and switches are kept only within one. */
void ebs_recorder_set_sampling(ebs_recorder *recorder, bool sampling);

/* Gives threads the full names that their runtimes have for them. */
void ebs_recorder_name_threads(ebs_recorder *recorder);

/* Every record up to this time has been given. */
void ebs_recorder_advance(ebs_recorder *recorder, int64_t time_ns);

/* Writes what has come so far, and closes files that nothing maps any more. A live source calls it
 * about once a second. Full batches are written without it. */
void ebs_recorder_flush(ebs_recorder *recorder);

/* Makes the next flush the end of the store's part. */
void ebs_recorder_end_part(ebs_recorder *recorder);

/* Ends the last window, unless a limit or an error has done so. Later records are ignored. */
void ebs_recorder_stop(ebs_recorder *recorder, ebs_stop_reason reason);

/* Completes the file, after ebs_recorder_stop. Returns the first error that writing met. */
ebs_error *ebs_recorder_finish(ebs_recorder *recorder);

/* Records. */

/* False if it was not kept, since no window is open. */
bool ebs_recorder_sample(ebs_recorder *recorder, const ebs_decoded_sample *sample, uint32_t event,
                         uint64_t weight);

/* The stack with which a task is about to leave its CPU, and the futex that it waits on, or 0. */
void ebs_recorder_switch_stack(ebs_recorder *recorder, const ebs_decoded_sample *sample,
                               uint64_t futex);

/* The stack from which a task is woken. It may come just before the wake-up or just after. */
void ebs_recorder_waker_stack(ebs_recorder *recorder, const ebs_decoded_sample *sample,
                              pid_t woken_tid);

/* Call it outside a window. */
void ebs_recorder_blocked_task(ebs_recorder *recorder, const ebs_blocked_task *blocked);

/* Here `origin` names the task that the record is about. */
void ebs_recorder_mapping(ebs_recorder *recorder, const ebs_sample_id *origin,
                          const ebs_mapping_report *report);
void ebs_recorder_comm(ebs_recorder *recorder, const ebs_sample_id *origin, const char *name,
                       bool exec);
void ebs_recorder_fork(ebs_recorder *recorder, const ebs_sample_id *origin, pid_t parent_pid,
                       pid_t parent_tid);
void ebs_recorder_exit(ebs_recorder *recorder, const ebs_sample_id *origin);

/* For a kernel that has no symbols here: its image ("[kernel]") or a module ("[ext4]"). A kernel
 * address in none of these belongs to "[kernel]". */
void ebs_recorder_kernel_mapping(ebs_recorder *recorder, const ebs_mapping_report *report);

void ebs_recorder_switch(ebs_recorder *recorder, const ebs_sample_id *origin,
                         const ebs_switch_record *record);

/* `origin` is the waker, unless an interrupt woke the task. */
void ebs_recorder_wakeup(ebs_recorder *recorder, const ebs_sample_id *origin, pid_t woken_tid,
                         bool by_interrupt);

/* The kernel stopped, or resumed, an event's samples on the origin's CPU. */
void ebs_recorder_throttle(ebs_recorder *recorder, const ebs_sample_id *origin, uint32_t event,
                           bool stopped);

/* `records` of one CPU were lost between `since_ns` and the latest time. */
void ebs_recorder_loss(ebs_recorder *recorder, ebs_gap_kind kind, int cpu, int64_t since_ns,
                       uint64_t records);

/* `period` is 0 for frequency mode. */
void ebs_recorder_period(ebs_recorder *recorder, uint32_t event, int64_t time_ns, uint64_t period);

/* An event that gets no reading counted just what its samples weigh. */
void ebs_recorder_reading(ebs_recorder *recorder, uint32_t event, const ebs_event_reading *reading);
void ebs_recorder_stolen_time(ebs_recorder *recorder, uint64_t total_ns);

/* Tasks that no record announces. */

/* The launched application, which begins at its exec. */
void ebs_recorder_add_held(ebs_recorder *recorder, pid_t pid, int nice);

/* A task that is there already. A new process gets its mappings from the machine. The status's
 * `state` is 0 if it is not known. */
void ebs_recorder_add_task(ebs_recorder *recorder, pid_t pid, pid_t tid,
                           const ebs_task_status *status);

/* A task that is gone, though no exit record came. */
void ebs_recorder_remove_task(ebs_recorder *recorder, pid_t tid);

/* A task that lives on, but is followed no more. It gets no end. */
void ebs_recorder_lose_task(ebs_recorder *recorder, const ebs_sample_id *origin);

/* Ask the machine again, for all tasks: for their mappings, or for the state of those that have not
 * switched since they were added. */
void ebs_recorder_reload_mappings(ebs_recorder *recorder);
void ebs_recorder_reload_states(ebs_recorder *recorder);

/* Asks again for one task's name and, if it is its process's first, for the mappings. */
void ebs_recorder_reload_task(ebs_recorder *recorder, pid_t tid);

/* Whether the task is followed, or was a moment ago. */
bool ebs_recorder_knows_task(const ebs_recorder *recorder, pid_t tid);

/* How many threads of the process are followed. */
unsigned ebs_recorder_thread_count(const ebs_recorder *recorder, pid_t pid);

/* Regions. */

/* The ID of a task that is followed, or of the last one with that TID; else EBS_NONE. */
uint32_t ebs_recorder_thread_id(const ebs_recorder *recorder, pid_t pid, pid_t tid);

/* Unlike a record, a mark may be earlier than the latest time. Its time is on the source's clock.
 */
void ebs_recorder_mark(ebs_recorder *recorder, const ebs_mark *mark);

/* How things stand. */

/* The recorder keeps what it points to up to date. */
const ebs_recorder_status *ebs_recorder_get_status(const ebs_recorder *recorder);

void ebs_recorder_get_totals(const ebs_recorder *recorder, ebs_totals *totals);

/* Since the last call. */
ebs_stack_demand ebs_recorder_take_stack_demand(ebs_recorder *recorder);
