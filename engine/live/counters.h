/* Keeps every task of the target reached by every group of events, and takes groups over to new
 * generations (docs/architecture.md explains the races). */
#pragma once

#include "engine/live/groups.h"
#include "engine/recorder/tasks.h"

typedef struct {
    const ebs_plan *plan;
    const ebs_rings *rings;
    ebs_tasks *tasks;
    GArray *groups; /* of ebs_event_group */
    GHashTable *streams;
    ebs_tuning wanted;
    uint64_t periods[EBS_MAX_EVENTS]; /* in force */
    bool sampling;
    bool repeat_switch; /* a fork can miss an enable or a disable, so each is done twice */
    uint32_t serial;
    size_t spare_descriptors;
    GQueue uncovered;      /* of TIDs */
    GArray *vanished;      /* of pid_t: tasks that had ended when ebs came to open events on them */
    GHashTable *forbidden; /* TIDs that this user may not watch */
    bool may_have_missed_forks; /* a task ran for a time without the mappings group */
    ebs_usage past;             /* of retired generations */
} ebs_counters;

/* Also sets the tasks' number of coverage slots. */
void ebs_counters_init(ebs_counters *counters, const ebs_plan *plan, const ebs_rings *rings,
                       ebs_tasks *tasks, size_t spare_descriptors);
void ebs_counters_clear(ebs_counters *counters);

ebs_error *ebs_counters_open_cpu_wide(ebs_counters *counters);
void ebs_counters_reopen(ebs_counters *counters, int cpu); /* those of that whole CPU */

/* For a held application: everything starts at its exec, sampling too if `sampling`. */
ebs_error *ebs_counters_open_at_exec(ebs_counters *counters, ebs_task *task, bool sampling);

/* Notes how a new task is reached: through its parent, by nothing yet, or by what is open. */
void ebs_counters_note_fork(ebs_counters *counters, ebs_task *parent, ebs_task *child,
                            int64_t time_ns);
void ebs_counters_note_uncovered(ebs_counters *counters, const ebs_task *task);
void ebs_counters_note_covered(const ebs_counters *counters, ebs_task *task);

/* Does a few milliseconds of the work that is due. Call it just after draining the rings. An error
 * means that a task cannot be sampled. */
ebs_error *ebs_counters_serve(ebs_counters *counters);
bool ebs_counters_have_work(const ebs_counters *counters);

void ebs_counters_set_sampling(ebs_counters *counters, bool sampling);
void ebs_counters_disable_all(ebs_counters *counters);

/* The totals so far: of every group, or of the calibrated events that are not clocks. */
void ebs_counters_read(const ebs_counters *counters, bool calibrated_only, ebs_usage *usage);

static inline const ebs_stream *ebs_counters_stream(const ebs_counters *counters, uint64_t id)
{
    return g_hash_table_lookup(counters->streams, GSIZE_TO_POINTER(id));
}

/* A task that has events of its own ignores those that it may have inherited as well. */
static inline bool ebs_stream_is_duplicate(const ebs_stream *stream, ebs_task *task)
{
    /* Where its birth was lost, only its samples tell which opening is its latest. */
    ebs_task_opening *coverage = &task->coverage[stream->slot];
    coverage->serial = MAX(coverage->serial, stream->serial);
    return stream->serial < coverage->serial;
}
