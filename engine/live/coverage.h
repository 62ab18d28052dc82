/* Which opening of each generation of events reaches each task. This is book-keeping only, and
 * makes no system call; counters.h has the protocol and its invariants. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    bool covered;
    uint8_t doubts;    /* ancestors in a row that may or may not have inherited it */
    uint32_t serial;   /* of the latest opening that is known to reach the task */
    int64_t opened_ns; /* 0 if inherited */
} ebs_task_opening;

typedef struct {
    pid_t tid;
    int64_t last_fork_ns;
    ebs_task_opening slots[]; /* each generation has one */
} ebs_covered_task;

typedef struct {
    size_t slot_count;
    bool *in_use; /* by slot: it has a generation that is opened on tasks */
    GHashTable *by_tid;
    GQueue pending; /* the TIDs of tasks that may need an opening */
    uint64_t added; /* tasks so far */
} ebs_coverage;

void ebs_coverage_init(ebs_coverage *coverage, size_t slot_count);
void ebs_coverage_clear(ebs_coverage *coverage);

static inline ebs_covered_task *ebs_coverage_find(const ebs_coverage *coverage, pid_t tid)
{
    return g_hash_table_lookup(coverage->by_tid, GINT_TO_POINTER(tid));
}

static inline unsigned ebs_coverage_count(const ebs_coverage *coverage)
{
    return g_hash_table_size(coverage->by_tid);
}

/* A task that every generation reaches, or else none: it is then pending. */
void ebs_coverage_add(ebs_coverage *coverage, pid_t tid, bool covered);

/* A task forked at `time_ns`. It is pending unless it has surely inherited every generation. */
void ebs_coverage_add_child(ebs_coverage *coverage, pid_t tid, pid_t parent_tid, int64_t time_ns);

void ebs_coverage_renumber(ebs_coverage *coverage, pid_t old_tid, pid_t tid);
void ebs_coverage_remove(ebs_coverage *coverage, pid_t tid);

/* A new generation takes the slot, and every task is pending. */
void ebs_coverage_begin_slot(ebs_coverage *coverage, unsigned slot);

/* No task needs an opening in this slot any more. */
void ebs_coverage_end_slot(ebs_coverage *coverage, unsigned slot);

/* Takes the next pending task, or NULL. */
ebs_covered_task *ebs_coverage_next_pending(ebs_coverage *coverage);

void ebs_coverage_note_opening(ebs_covered_task *task, unsigned slot, uint32_t serial,
                               int64_t time_ns);

/* Whether a sample from this opening repeats what a later opening of the same task counts. */
bool ebs_coverage_is_duplicate(ebs_coverage *coverage, pid_t tid, unsigned slot, uint32_t serial);
