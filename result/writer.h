/* Writes a result file, one batch at a time. */
#pragma once

#include "base/error.h"
#include "result/model.h"

typedef struct {
    uint32_t frame;
    uint32_t function;
} ebs_late_name;

/* What happened since the batch before. Modules, functions, frames and stack nodes take the next
 * free IDs in the order given (stack nodes from EBS_ROOT_COUNT). A thread either takes the next ID
 * or replaces its earlier entry. A window with the start of the last one replaces it. */
typedef struct {
    GStringChunk *strings; /* for the entries' texts */
    GArray *modules;       /* of ebs_module */
    GArray *functions;     /* of ebs_function */
    GArray *frames;        /* of ebs_frame */
    GArray *late_names;    /* of ebs_late_name: moves an earlier frame to another function */
    GArray *stacks;        /* of ebs_stack_node */
    GArray *threads;       /* of ebs_thread */
    GArray *windows;       /* of ebs_window */
    GArray *gaps;          /* of ebs_gap */
    GArray *periods;       /* of ebs_period_change */
    GArray *notices;       /* of const char * */
    GArray *samples;       /* of ebs_sample, by time, with unscaled weights */
    GArray *transitions;   /* of ebs_transition */
    /* The writer works out `samples`, `complete_stacks` and each event's `samples` and `estimated`.
     * A stop reason makes this the last batch. */
    ebs_totals totals;
} ebs_batch;

/* The most samples, and the most transitions, that one batch may hold. */
enum {
    EBS_BATCH_LIMIT = 1 << 20
};

ebs_batch *ebs_batch_new(void);
void ebs_batch_free(ebs_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_batch, ebs_batch_free)

/* A copy of `text` that lives as long as the batch. */
const char *ebs_batch_text(ebs_batch *batch, const char *text);

typedef struct ebs_writer ebs_writer;

/* Borrows `fd`, and writes the header and the setup to it. */
ebs_error *ebs_writer_new(int fd, const ebs_setup *setup, ebs_writer **out);
void ebs_writer_free(ebs_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_writer, ebs_writer_free)

ebs_error *ebs_writer_write(ebs_writer *writer, const ebs_batch *batch);

/* The bytes written so far. */
uint64_t ebs_writer_size(const ebs_writer *writer);
