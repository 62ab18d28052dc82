/* Gathers what the recorder learns into batches, which a second thread names, compresses and
 * writes, so that none of that holds up the draining of the rings. */
#pragma once

#include "base/notices.h"
#include "engine/recorder/namer.h"
#include "engine/recorder/types.h"

typedef struct {
    ebs_batch *batch;    /* being filled */
    GArray *places;      /* of ebs_code_address: its new frames */
    GArray *data_uses;   /* of ebs_data_use */
    GPtrArray *retired;  /* of ebs_code_file: freed once the batch is written */
    size_t branch_count; /* in its samples */
    uint64_t batch_number;
    bool has_all_marks;   /* for the observer */
    ebs_notices *notices; /* borrowed; new ones go out with each batch */

    ebs_recorder_status status;
    int64_t window_start_ns; /* of the last window */

    struct ebs_writer_thread *writer;
} ebs_journal;

void ebs_journal_init(ebs_journal *journal, ebs_notices *notices);
void ebs_journal_clear(ebs_journal *journal); /* waits for the writing thread */

/* Before the start, whose `fd` then has no meaning. Borrows `store`. */
void ebs_journal_use_store(ebs_journal *journal, ebs_store *store, ebs_batch_observer observer);

/* Writes the file's start, and starts the thread. Borrows `fd`. */
ebs_error *ebs_journal_start(ebs_journal *journal, int fd, const ebs_setup *setup);

/* Hands the batch over with `totals`, and begins another. With `wait`, returns once it is written.
 * An error is that of this or an earlier write. */
ebs_error *ebs_journal_flush(ebs_journal *journal, const ebs_totals *totals, bool wait);

/* From the source's clock to the result's time. */
static inline int64_t ebs_journal_time(const ebs_journal *journal, int64_t clock_ns)
{
    return clock_ns > journal->status.epoch_ns ? clock_ns - journal->status.epoch_ns : 0;
}

/* More bytes than the batch is likely to take in the file. */
static inline size_t ebs_journal_pending(const ebs_journal *journal)
{
    const ebs_batch *batch = journal->batch;
    return 12 * (size_t)batch->samples->len + 2 * journal->branch_count +
           8 * (size_t)(batch->transitions->len + batch->stacks->len + batch->marks->len) +
           24 * (size_t)(journal->places->len + batch->threads->len + batch->mappings->len);
}
