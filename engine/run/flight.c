#include "engine/run/flight.h"

#include "base/cleanup.h"
#include "base/units.h"
#include "engine/flight/requests.h"
#include "engine/run/output.h"

/* A part that is too large, or was abandoned, is not followed by another sooner than this. */
#define SHORTEST_FORCED_PART_NS (500 * EBS_MS)

struct ebs_flight {
    const ebs_plan *plan;
    ebs_output_folder folder;
    ebs_store *store;
    ebs_snapshots *snapshots;
    ebs_collector *collector;
    int listener;
    GPtrArray *news;
    bool has_started;

    int64_t part_ns; /* how long each is */
    int64_t part_began_ns;
    int64_t next_part_ns;
    uint32_t part_count;
};

/* What is kept exceeds --keep by up to one part. Each part repeats the threads and mappings, so
 * they are shorter than a second only for a very short window. */
static int64_t part_length(const ebs_activity *activity)
{
    int64_t keep_ns = activity->keep_ns;
    return activity->rotate_ns ?: MAX(keep_ns / 8, MIN(keep_ns / 2, EBS_SECOND));
}

static ebs_error *open_folder(const ebs_activity *activity, const char *output,
                              ebs_output_folder *folder)
{
    if (g_strcmp0(output, "/dev/null") != 0)
        return ebs_output_folder_open(output, folder);
    if (activity->rotate_ns || activity->triggers->len)
        return ebs_error_usage("%s needs a folder for its files, not /dev/null; name one with -o",
                               activity->rotate_ns ? "--rotate" : "--trigger");
    return NULL;
}

ebs_error *ebs_flight_new(const ebs_plan *plan, const char *output, ebs_flight **out)
{
    const ebs_activity *activity = plan->activity;
    g_autoptr(ebs_flight) flight = g_new(ebs_flight, 1);
    *flight = (ebs_flight){.plan = plan,
                           .folder.fd = -1,
                           .listener = -1,
                           .news = ebs_notices_new(),
                           .part_ns = part_length(activity),
                           .next_part_ns = part_length(activity),
                           .part_count = 1};
    EBS_TRY(open_folder(activity, output, &flight->folder));
    flight->store = ebs_store_new(flight->folder.fd, activity->keep_ns,
                                  activity->keep_ns ? activity->max_size : 0);
    flight->snapshots = ebs_snapshots_new(activity, flight->store, flight->folder.path);
    int errnum = activity->keep_ns ? ebs_requests_listen(&flight->listener) : 0;
    if (errnum)
        ebs_notice(plan->notices,
                   "'ebs snapshot' cannot reach this run, which may not open a Unix socket: %s",
                   g_strerror(errnum));
    *out = g_steal_pointer(&flight);
    return NULL;
}

void ebs_flight_free(ebs_flight *flight)
{
    if (!flight)
        return;
    if (flight->store && !flight->has_started)
        ebs_store_discard(flight->store);
    ebs_close(&flight->listener);
    ebs_snapshots_free(flight->snapshots);
    ebs_store_free(flight->store);
    ebs_output_folder_close(&flight->folder);
    g_ptr_array_unref(flight->news);
    g_free(flight);
}

void ebs_flight_connect(ebs_flight *flight, ebs_collector *collector)
{
    flight->collector = collector;
    ebs_recorder_use_store(ebs_collector_recorder(collector), flight->store,
                           ebs_snapshots_observer(flight->snapshots));
}

static void note_drops(const ebs_flight *flight, const ebs_store_status *status)
{
    ebs_notices *notices = flight->plan->notices;
    if (status->full_errno)
        ebs_notice(notices,
                   "there is no room for more (%s), so the oldest data is dropped, and recording "
                   "goes on; make room, or record less",
                   g_strerror(status->full_errno));
    if (status->has_lost_new)
        ebs_notice(notices, "some new data could not be written either, so the recording has a "
                            "hole; its files before and after that read as separate results");
    if (status->dropped_for_size)
        ebs_notice(notices, "--max-size holds less than --keep asks for, so the oldest data is "
                            "dropped sooner");
}

static void begin_part_if_due(ebs_flight *flight, const ebs_store_status *status, int64_t now_ns)
{
    bool is_forced = status->wants_part && status->number == flight->part_count &&
                     now_ns - flight->part_began_ns >= SHORTEST_FORCED_PART_NS;
    if (now_ns < flight->next_part_ns && !is_forced)
        return;
    flight->part_count++;
    flight->part_began_ns = now_ns;
    flight->next_part_ns = (now_ns / flight->part_ns + 1) * flight->part_ns;
    ebs_recorder_end_part(ebs_collector_recorder(flight->collector));
    ebs_collector_flush_soon(flight->collector);
}

void ebs_flight_step(ebs_flight *flight, ebs_loop *loop)
{
    int64_t now_ns = ebs_loop_now(loop);
    ebs_store_status status = ebs_store_get_status(flight->store);
    note_drops(flight, &status);
    begin_part_if_due(flight, &status, now_ns);
    int connection = flight->listener >= 0 && ebs_loop_was_woken_by(loop, flight->listener)
                         ? ebs_requests_accept(flight->listener)
                         : -1;
    if (connection >= 0) {
        ebs_snapshots_ask_for_peer(flight->snapshots, now_ns, connection);
        ebs_collector_flush_soon(flight->collector);
    }
    if (ebs_loop_was_woken_by(loop, ebs_snapshots_fd(flight->snapshots)))
        ebs_snapshots_collect(flight->snapshots, flight->news);
    ebs_loop_wake_at(loop, flight->next_part_ns);
    ebs_loop_wake_on(loop, flight->listener);
    ebs_loop_wake_on(loop, ebs_snapshots_fd(flight->snapshots));
}

void ebs_flight_snapshot(ebs_flight *flight, ebs_loop *loop, int fd, ebs_snapshot_done done,
                         void *context)
{
    ebs_snapshots_ask(flight->snapshots, ebs_loop_now(loop), fd, done, context);
    if (flight->collector)
        ebs_collector_flush_soon(flight->collector);
    ebs_loop_wake_at(loop, 0);
}

ebs_error *ebs_flight_finish(ebs_flight *flight)
{
    flight->has_started = true;
    flight->collector = NULL;
    ebs_close(&flight->listener);
    ebs_snapshots_finish(flight->snapshots, flight->news);
    ebs_store_status status = ebs_store_get_status(flight->store);
    note_drops(flight, &status);
    return status.size ? NULL : ebs_error_errno(status.full_errno, "nothing could be written");
}

const char *ebs_flight_folder(const ebs_flight *flight)
{
    return flight->folder.path;
}

ebs_store_status ebs_flight_status(const ebs_flight *flight)
{
    return ebs_store_get_status(flight->store);
}

GPtrArray *ebs_flight_news(const ebs_flight *flight)
{
    return flight->news;
}
