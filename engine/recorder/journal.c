#include "engine/recorder/journal.h"

#include "base/each.h"

/* Past this, the recorder waits for the disk, and the kernel counts what it has to drop. */
enum {
    MOST_IN_FLIGHT = 4
};

typedef struct {
    ebs_batch *batch; /* NULL ends the thread */
    GArray *places;
    GArray *data_uses;
    GPtrArray *retired;
    bool has_all_marks;
    ebs_notices *notices; /* from naming */
    uint64_t size;
    ebs_error *error;
} write_job;

struct ebs_writer_thread {
    ebs_writer *writer;
    ebs_store *store; /* or NULL */
    ebs_batch_observer observer;
    const ebs_setup *setup;
    ebs_namer *namer;
    GThread *thread;
    GAsyncQueue *to_write;
    GAsyncQueue *written;
    unsigned in_flight;
    guint notices_sent;
};

static void begin_batch(ebs_journal *journal)
{
    journal->batch = ebs_batch_new();
    journal->branch_count = 0;
    journal->places = g_array_new(FALSE, FALSE, sizeof(ebs_code_address));
    journal->data_uses = g_array_new(FALSE, FALSE, sizeof(ebs_data_use));
    journal->retired = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_code_file_free);
    journal->has_all_marks = false;
    journal->batch_number++;
}

static write_job *take_batch(ebs_journal *journal)
{
    write_job *taken = g_new0(write_job, 1);
    *taken = (write_job){.batch = journal->batch,
                         .places = journal->places,
                         .data_uses = journal->data_uses,
                         .retired = journal->retired,
                         .has_all_marks = journal->has_all_marks,
                         .notices = ebs_notices_new()};
    return taken;
}

static void empty_job(write_job *work)
{
    g_clear_pointer(&work->batch, ebs_batch_free);
    g_clear_pointer(&work->places, g_array_unref);
    g_clear_pointer(&work->data_uses, g_array_unref);
    g_clear_pointer(&work->retired, g_ptr_array_unref);
}

static void free_job(void *data)
{
    write_job *work = data;
    empty_job(work);
    g_clear_pointer(&work->notices, g_ptr_array_unref);
    ebs_error_free(work->error);
    g_free(work);
}

static void name_frames(ebs_namer *namer, write_job *work)
{
    ebs_batch *batch = work->batch;
    guint earlier_notices = batch->notices->len;
    if (batch->begins_segment)
        ebs_namer_begin_segment(namer);
    EBS_EACH(ebs_code_address, place, work->places)
        ebs_namer_add_frame(namer, batch, place);
    EBS_EACH(ebs_data_use, use, work->data_uses)
        ebs_namer_add_variable(namer, batch, use);
    for (guint i = 0; i < work->retired->len; i++)
        ebs_namer_finish_file(namer, batch, work->retired->pdata[i]);
    for (guint i = earlier_notices; i < batch->notices->len; i++)
        ebs_notice(work->notices, "%s", g_array_index(batch->notices, const char *, i));
}

static void *run_jobs(void *data)
{
    struct ebs_writer_thread *self = data;
    bool failed = false;
    write_job *work;
    while ((work = g_async_queue_pop(self->to_write))->batch) {
        /* After a short write, anything more would follow a cut chunk and never be read. */
        if (!failed) {
            name_frames(self->namer, work);
            work->error = ebs_writer_write(self->writer, work->batch);
            failed = work->error != NULL;
        }
        if (!failed && self->observer.written)
            self->observer.written(self->observer.context, self->setup, work->batch,
                                   work->has_all_marks);
        work->size = ebs_writer_size(self->writer);
        empty_job(work);
        g_async_queue_push(self->written, work);
    }
    free_job(work);
    return NULL;
}

void ebs_journal_init(ebs_journal *journal, ebs_notices *notices)
{
    *journal = (ebs_journal){.notices = notices,
                             .status.epoch_ns = INT64_MAX,
                             .writer = g_new0(struct ebs_writer_thread, 1)};
    journal->writer->namer = ebs_namer_new();
    journal->writer->to_write = g_async_queue_new();
    journal->writer->written = g_async_queue_new_full(free_job);
    begin_batch(journal);
}

void ebs_journal_clear(ebs_journal *journal)
{
    struct ebs_writer_thread *self = journal->writer;
    if (self->thread) {
        g_async_queue_push(self->to_write, g_new0(write_job, 1));
        g_thread_join(self->thread);
    }
    free_job(take_batch(journal));
    g_async_queue_unref(self->to_write);
    g_async_queue_unref(self->written);
    ebs_namer_free(self->namer);
    ebs_writer_free(self->writer);
    g_free(self);
}

void ebs_journal_use_store(ebs_journal *journal, ebs_store *store, ebs_batch_observer observer)
{
    journal->writer->store = store;
    journal->writer->observer = observer;
}

ebs_error *ebs_journal_start(ebs_journal *journal, int fd, const ebs_setup *setup)
{
    struct ebs_writer_thread *self = journal->writer;
    self->setup = setup;
    EBS_TRY(self->store ? ebs_writer_new_in(self->store, setup, &self->writer)
                        : ebs_writer_new(fd, setup, &self->writer));
    journal->status.size = ebs_writer_size(self->writer);
    g_autoptr(GError) failure = NULL;
    self->thread = g_thread_try_new("ebs-writer", run_jobs, self, &failure);
    return self->thread
               ? NULL
               : ebs_error_failed("cannot start a thread: %s; check 'ulimit -u'", failure->message);
}

static ebs_error *take_back(ebs_journal *journal, unsigned leave_in_flight)
{
    struct ebs_writer_thread *self = journal->writer;
    ebs_error *error = NULL;
    write_job *done;
    while ((done = self->in_flight > leave_in_flight ? g_async_queue_pop(self->written)
                                                     : g_async_queue_try_pop(self->written))) {
        self->in_flight--;
        journal->status.size = done->size;
        for (guint i = 0; i < done->notices->len; i++)
            ebs_notice(journal->notices, "%s", (const char *)done->notices->pdata[i]);
        self->notices_sent = journal->notices->len;
        if (!error)
            error = g_steal_pointer(&done->error);
        free_job(done);
    }
    return error;
}

ebs_error *ebs_journal_flush(ebs_journal *journal, const ebs_totals *totals, bool wait)
{
    struct ebs_writer_thread *self = journal->writer;
    ebs_batch *batch = journal->batch;
    batch->totals = *totals;
    while (self->notices_sent < journal->notices->len) {
        const char *text = ebs_batch_text(batch, journal->notices->pdata[self->notices_sent++]);
        g_array_append_val(batch->notices, text);
    }
    g_async_queue_push(self->to_write, take_batch(journal));
    self->in_flight++;
    begin_batch(journal);
    return take_back(journal, wait ? 0 : MOST_IN_FLIGHT);
}
