#include "engine/flight/snapshots.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/figures.h"
#include "base/units.h"
#include "engine/flight/pending.h"
#include "engine/flight/requests.h"
#include "engine/flight/snapshot_files.h"
#include "result/part.h"

/* By then a program has named its threads, so a name that none has is worth a word. */
#define NAMED_BY_NS (5 * EBS_SECOND)

enum {
    MOST_JOBS = 16
};

typedef struct {
    ebs_snapshots *snapshots;
    int64_t asked_ns;
    /* Where it goes: one of these three, or none for a job that only brings news. */
    int connection;
    int fd;
    char *stem;

    ebs_snapshot_done done;
    void *context;
    ebs_notices *news;
    ebs_excerpt *excerpt;
    GThread *thread;
    ebs_error *error;
} job;

struct ebs_snapshots {
    const ebs_activity *activity;
    ebs_store *store;
    ebs_snapshot_files *files; /* NULL without triggers */
    GAsyncQueue *asked;
    GAsyncQueue *ended;
    int ended_fd;
    int job_count; /* atomic */

    /* The writer's thread alone uses these, until it has ended. */
    ebs_watch *watch;
    ebs_pending pending;
    bool has_checked_names;
    GMutex starting; /* held until a job's `thread` is set */
};

ebs_snapshots *ebs_snapshots_new(const ebs_activity *activity, ebs_store *store, const char *folder)
{
    ebs_snapshots *self = g_new0(ebs_snapshots, 1);
    self->activity = activity;
    self->store = store;
    if (activity->triggers->len)
        self->files = ebs_snapshot_files_new(folder, activity->max_snapshots);
    self->asked = g_async_queue_new();
    self->ended = g_async_queue_new();
    self->ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ebs_pending_init(&self->pending, activity);
    g_mutex_init(&self->starting);
    return self;
}

void ebs_snapshots_free(ebs_snapshots *snapshots)
{
    if (!snapshots)
        return;
    ebs_snapshot_files_free(snapshots->files);
    g_async_queue_unref(snapshots->asked);
    g_async_queue_unref(snapshots->ended);
    ebs_close(&snapshots->ended_fd);
    ebs_watch_free(snapshots->watch);
    ebs_pending_clear(&snapshots->pending);
    g_mutex_clear(&snapshots->starting);
    g_free(snapshots);
}

static job *job_new(ebs_snapshots *snapshots, int64_t asked_ns)
{
    job made = {snapshots, asked_ns, .connection = -1, .fd = -1, .news = ebs_notices_new()};
    g_atomic_int_inc(&snapshots->job_count);
    return g_memdup2(&made, sizeof made);
}

static void end_job(job *work)
{
    ebs_snapshots *snapshots = work->snapshots;
    if (work->connection >= 0 && work->error)
        ebs_request_refuse(work->connection, work->error->message);
    ebs_close(&work->connection);
    g_clear_pointer(&work->excerpt, ebs_excerpt_free);
    g_async_queue_push(snapshots->ended, work);
    eventfd_write(snapshots->ended_fd, 1);
}

static void *copy(void *data)
{
    job *work = data;
    g_autofree char *path = NULL;
    int errnum = 0;
    if (work->stem)
        work->error =
            ebs_snapshot_files_save(work->snapshots->files, work->excerpt, work->stem, &path);
    else if (work->connection >= 0)
        ebs_request_answer(work->connection, work->excerpt);
    else if ((errnum = ebs_excerpt_write(work->excerpt, work->fd)))
        work->error = ebs_error_errno(errnum, "cannot write the snapshot");
    if (path)
        ebs_notice(work->news, "wrote %s", path);
    end_job(work);
    return NULL;
}

static void start_job(job *work, int64_t from_ns)
{
    ebs_snapshots *snapshots = work->snapshots;
    work->error = ebs_store_excerpt(snapshots->store, from_ns, work->news, &work->excerpt);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&snapshots->starting);
    if (!work->error && (work->thread = g_thread_try_new("ebs-snapshot", copy, work, NULL)))
        return;
    if (!work->error)
        work->error = ebs_error_failed("cannot start a thread for the snapshot; check 'ulimit -u'");
    end_job(work);
}

static void take_firing(void *context, const ebs_firing *firing)
{
    ebs_pending_add(&((ebs_snapshots *)context)->pending, firing);
}

static void save_pending(ebs_snapshots *self, const ebs_setup *setup, int64_t now_ns)
{
    const ebs_pending *pending = &self->pending;
    job *work = job_new(self, now_ns);
    g_autofree char *stamp = ebs_time_stamp(setup, pending->first_ns);
    work->stem = g_strconcat(stamp, "-", ebs_trigger_kind_name(pending->trigger->kind), NULL);
    g_ptr_array_extend_and_steal(work->news, ebs_pending_take(&self->pending, now_ns));
    start_job(work, pending->from_ns);
}

static void watch_batch(ebs_snapshots *self, const ebs_setup *setup, const ebs_batch *batch,
                        bool has_all_marks)
{
    int64_t now_ns = batch->totals.time_ns;
    if (!self->watch)
        self->watch = ebs_watch_new(&(ebs_watch_options){
            self->activity->triggers, self->activity->tids, setup, take_firing, self});
    ebs_watch_batch(self->watch, batch, has_all_marks);
    if (ebs_pending_is_due(&self->pending, ebs_watch_lasted_until(self->watch), now_ns) ||
        (self->pending.trigger && batch->totals.stop_reason))
        save_pending(self, setup, now_ns);
    ebs_store_pin(self->store, self->pending.trigger ? self->pending.from_ns : INT64_MAX);

    if (!self->has_checked_names && (now_ns >= NAMED_BY_NS || batch->totals.stop_reason)) {
        self->has_checked_names = true;
        job *work = job_new(self, now_ns);
        ebs_watch_note_unseen(self->watch, EBS_TRIGGER_WAIT, work->news);
        end_job(work);
    }
}

static void take_batch(void *context, const ebs_setup *setup, const ebs_batch *batch,
                       bool has_all_marks)
{
    ebs_snapshots *self = context;
    int64_t now_ns = batch->totals.time_ns;
    if (self->files)
        watch_batch(self, setup, batch, has_all_marks);
    for (job *work; (work = g_async_queue_try_pop(self->asked));) {
        if (work->asked_ns > now_ns && !batch->totals.stop_reason) {
            g_async_queue_push_front(self->asked, work);
            break;
        }
        start_job(work, work->asked_ns - self->activity->keep_ns);
    }
}

ebs_batch_observer ebs_snapshots_observer(ebs_snapshots *snapshots)
{
    return (ebs_batch_observer){snapshots, take_batch};
}

static void ask(job *work)
{
    if (g_atomic_int_get(&work->snapshots->job_count) <= MOST_JOBS) {
        g_async_queue_push(work->snapshots->asked, work);
        return;
    }
    work->error =
        ebs_error_failed("%d snapshots are under way already; ask again later", MOST_JOBS);
    end_job(work);
}

void ebs_snapshots_ask(ebs_snapshots *snapshots, int64_t now_ns, int fd, ebs_snapshot_done done,
                       void *context)
{
    job *work = job_new(snapshots, now_ns);
    work->fd = fd;
    work->done = done;
    work->context = context;
    ask(work);
}

void ebs_snapshots_ask_for_peer(ebs_snapshots *snapshots, int64_t now_ns, int connection)
{
    job *work = job_new(snapshots, now_ns);
    work->connection = connection;
    ask(work);
}

int ebs_snapshots_fd(const ebs_snapshots *snapshots)
{
    return snapshots->ended_fd;
}

static void collect(job *work, GPtrArray *news)
{
    ebs_snapshots *snapshots = work->snapshots;
    g_mutex_lock(&snapshots->starting);
    GThread *thread = work->thread;
    g_mutex_unlock(&snapshots->starting);
    if (thread)
        g_thread_join(thread);
    g_atomic_int_add(&snapshots->job_count, -1);
    if (work->stem && work->error)
        ebs_notice(work->news, "%s", work->error->message);
    g_ptr_array_extend_and_steal(news, work->news);
    if (work->done)
        work->done(work->context, g_steal_pointer(&work->error));
    ebs_error_free(work->error);
    g_free(work->stem);
    g_free(work);
}

void ebs_snapshots_collect(ebs_snapshots *snapshots, GPtrArray *news)
{
    eventfd_read(snapshots->ended_fd, &(eventfd_t){0});
    for (job *work; (work = g_async_queue_try_pop(snapshots->ended));)
        collect(work, news);
}

void ebs_snapshots_finish(ebs_snapshots *snapshots, GPtrArray *news)
{
    while (g_atomic_int_get(&snapshots->job_count)) {
        for (job *work; (work = g_async_queue_try_pop(snapshots->asked));) {
            work->error = ebs_error_failed("the recording has ended");
            end_job(work);
        }
        collect(g_async_queue_pop(snapshots->ended), news);
    }
    if (snapshots->watch)
        ebs_watch_note_unseen(snapshots->watch, EBS_TRIGGER_REGION, news);
    uint64_t passed_over = snapshots->pending.passed_over;
    if (passed_over)
        ebs_notice(news,
                   "triggers fired %" PRIu64
                   " time%s too soon after a snapshot, and saved nothing; "
                   "--trigger-every sets how soon",
                   passed_over, ebs_plural(passed_over));
}
