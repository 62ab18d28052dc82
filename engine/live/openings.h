/* Which opening of each generation of events reaches each task. This is book-keeping only, and
 * makes no system call; counters.h has the protocol and its invariants. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    bool covered;
    uint8_t doubts;          /* ancestors in a row that may or may not have inherited it */
    uint32_t serial;         /* of the latest opening that is known to reach the task */
    uint32_t counted_serial; /* the samples of earlier openings are duplicates */
    int64_t opened_ns;       /* 0 if inherited */
} ebs_task_opening;

typedef struct {
    pid_t tid;
    bool was_attached; /* it inherited nothing */
    int64_t last_fork_ns;
    ebs_task_opening slots[]; /* each generation has one */
} ebs_covered_task;

typedef struct {
    size_t slot_count;
    bool *in_use; /* by slot: it has a generation that is opened on tasks */
    GHashTable *by_tid;
    GQueue pending; /* the TIDs of tasks that may need an opening */
    uint64_t added; /* tasks so far */
} ebs_openings;

void ebs_openings_init(ebs_openings *openings, size_t slot_count);
void ebs_openings_clear(ebs_openings *openings);

static inline ebs_covered_task *ebs_openings_find(const ebs_openings *openings, pid_t tid)
{
    return g_hash_table_lookup(openings->by_tid, GINT_TO_POINTER(tid));
}

static inline unsigned ebs_openings_count(const ebs_openings *openings)
{
    return g_hash_table_size(openings->by_tid);
}

/* A task that every generation reaches, or else none: it is then pending. */
void ebs_openings_add(ebs_openings *openings, pid_t tid, bool covered);

/* A task forked at `time_ns`. It is pending unless it has surely inherited every generation. */
void ebs_openings_add_child(ebs_openings *openings, pid_t tid, pid_t parent_tid, int64_t time_ns);

void ebs_openings_renumber(ebs_openings *openings, pid_t old_tid, pid_t tid);
void ebs_openings_remove(ebs_openings *openings, pid_t tid);

/* A new generation takes the slot, and every task is pending. */
void ebs_openings_begin_slot(ebs_openings *openings, unsigned slot);

/* No task needs an opening in this slot any more. */
void ebs_openings_end_slot(ebs_openings *openings, unsigned slot);

/* Takes the next pending task, or NULL. */
ebs_covered_task *ebs_openings_next_pending(ebs_openings *openings);

/* One that is opened turned on takes over with its first sample, so that none is missed while it is
 * being opened. */
void ebs_openings_note_opening(ebs_covered_task *task, unsigned slot, uint32_t serial, bool is_on,
                               int64_t ended_ns);

/* Whether a sample from this opening repeats what a later opening of the same task counts. */
bool ebs_openings_is_duplicate(ebs_openings *openings, pid_t tid, unsigned slot, uint32_t serial);
