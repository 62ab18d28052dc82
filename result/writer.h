/* Writes a result file, one batch at a time. */
#pragma once

#include "base/error.h"
#include "result/model.h"
#include "result/store.h"

/* Moves an earlier frame to a function of the same module. */
typedef struct {
    uint32_t frame;
    uint32_t function;      /* in this segment */
    uint32_t segments_back; /* to the frame's own; 0 for this one */
    uint32_t line;          /* with `file`, as in an ebs_frame */
    const char *file;
} ebs_late_name;

/* What happened since the batch before. Modules, functions, frames and stack nodes take the next
 * free IDs in the order given (stack nodes from EBS_ROOT_COUNT). A thread either takes the next ID
 * or replaces its earlier entry. A window with the start of the last one replaces it.
 *
 * In a batch that begins a segment, modules, functions, frames and stack nodes are numbered from
 * the start again, and variables are forgotten. The writer itself repeats all else that the segment
 * needs in order to stand alone: live threads, their states, open regions and mappings. */
typedef struct {
    bool begins_segment; /* the first batch does so anyway */
    bool begins_part;    /* with that, and a store: in a new file */
    /* Of uint32_t, with `begins_segment`: stacks of the segment before that are still needed, such
     * as one that awaits its switch. They take the first IDs, ahead of `stacks`. Only a result
     * with stacks at switches may have any. */
    GArray *held_stacks;
    GStringChunk *strings; /* for the entries' texts */
    GArray *modules;       /* of ebs_module */
    GArray *functions;     /* of ebs_function */
    GArray *frames;        /* of ebs_frame */
    GArray *late_names;    /* of ebs_late_name */
    GArray *stacks;        /* of ebs_stack_node */
    GArray *threads;       /* of ebs_thread */
    GArray *gone_threads;  /* of uint32_t: without an end, but no later batch will name them */
    GArray *mappings;      /* of ebs_recorded_mapping, by time for each process */
    GArray *variables;     /* of ebs_variable */
    GArray *windows;       /* of ebs_window */
    GArray *gaps;          /* of ebs_gap */
    GArray *periods;       /* of ebs_period_change */
    GArray *notices;       /* of const char * */
    GArray *samples;       /* of ebs_sample, by time, with unscaled weights */
    GArray *transitions;   /* of ebs_transition */
    GArray *marks;         /* of ebs_mark */
    GArray *counts;        /* of ebs_recorded_count */
    GPtrArray *blocks;     /* freed with the batch */
    /* The writer works out `samples`, `complete_stacks` and each event's `samples` and `estimated`.
     * A stop reason makes this the last batch. */
    ebs_totals totals;
} ebs_batch;

/* The most samples, transitions, marks or counts that one batch may hold. */
enum {
    EBS_BATCH_LIMIT = 1 << 20
};

ebs_batch *ebs_batch_new(void);
void ebs_batch_free(ebs_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_batch, ebs_batch_free)

/* A copy of `text` that lives as long as the batch. */
const char *ebs_batch_text(ebs_batch *batch, const char *text);

/* The same for a sample's fields, with their lists. NULL if none is present. */
const struct ebs_sample_fields *ebs_batch_fields(ebs_batch *batch,
                                                 const struct ebs_sample_fields *fields);

/* Readers hold one segment's tables at a time, so whoever fills batches begins another segment once
 * this says so. It takes the frames and stack nodes of this segment, and the bytes by which the
 * file has grown since it began. The writer refuses a segment whose IDs would wrap. */
static inline bool ebs_segment_is_full(uint32_t frames, uint32_t stacks, uint64_t bytes)
{
    return frames >= 180000 || stacks >= 360000 || bytes >= 16 << 20;
}

typedef struct ebs_writer ebs_writer;

/* Borrows `fd`, and writes the header and the setup to it. */
ebs_error *ebs_writer_new(int fd, const ebs_setup *setup, ebs_writer **out);

/* The same for a store. It borrows both. */
ebs_error *ebs_writer_new_in(ebs_store *store, const ebs_setup *setup, ebs_writer **out);

void ebs_writer_free(ebs_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_writer, ebs_writer_free)

ebs_error *ebs_writer_write(ebs_writer *writer, const ebs_batch *batch);

/* The bytes written so far. */
uint64_t ebs_writer_size(const ebs_writer *writer);
