#include "engine/perfdata/order.h"

#include "base/each.h"
#include "base/units.h"
#include "result/model.h"

/* perf gives the records that it makes up a time of 0, or one near the top of the range. */
#define LAST_TIME (UINT64_C(1) << 62)
#define LONGEST_RUN_NS (UINT64_C(366) * 24 * 3600 * EBS_SECOND)

enum {
    /* Records that wait may take this much, and more for a larger file. */
    LEAST_ROOM = 16 * EBS_MIB,
    ROOM_PER_BYTE = 32,
    MOST_ROOM = 1024 * EBS_MIB,
};

typedef struct {
    ebs_sample_id origin;
    const uint8_t *bytes;
    uint32_t event;
    uint16_t copied; /* the size of `bytes`, if they are a copy and not in the file */
} waiting_record;

typedef struct {
    const ebs_perf_recording *recording;
    ebs_perf_order order;
    ebs_perf_record_taker take;
    void *context;
    bool stopped;
    ebs_perf_leftovers leftovers;

    GArray *waiting;
    uint64_t waiting_bytes;
    uint64_t room;
    uint64_t latest;       /* of all the records so far */
    uint64_t round_latest; /* the same when the last round ended */
    uint64_t usual_time;   /* the median of the first three, or 0 */
    ebs_record_buffer buffer;
} sorter;

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const waiting_record *)a)->origin.time,
             second = ((const waiting_record *)b)->origin.time;
    return (first > second) - (first < second);
}

/* Hands over the records up to `time`, and more of them until at most `kept_bytes` wait. */
static void hand_over(sorter *sort, uint64_t time, uint64_t kept_bytes)
{
    g_array_sort(sort->waiting, compare_times); /* stable, so equal times keep the file's order */
    guint count = 0;
    EBS_EACH(waiting_record, record, sort->waiting) {
        if (record->origin.time > time && sort->waiting_bytes <= kept_bytes)
            break;
        sort->stopped = sort->stopped ||
                        !sort->take(sort->context, ebs_record_aligned(record->bytes, &sort->buffer),
                                    record->event, &record->origin);
        if (record->copied)
            g_free((void *)record->bytes);
        sort->waiting_bytes -= sizeof *record + record->copied;
        count++;
    }
    g_array_remove_range(sort->waiting, 0, count);
}

/* A damaged time must not stretch the recording over years. */
static uint64_t credible_time(const sorter *sort, uint64_t stated)
{
    if (!stated || stated >= LAST_TIME)
        return 0;
    bool credible = !sort->usual_time ||
                    MAX(stated, sort->usual_time) - MIN(stated, sort->usual_time) < LONGEST_RUN_NS;
    return credible ? stated : sort->latest ?: sort->usual_time;
}

static void add_record(sorter *sort, const struct perf_event_header *record, const uint8_t *stored)
{
    int event = ebs_perf_event_of(sort->recording, record);
    const struct perf_event_attr *attr = &ebs_perf_event_at(sort->recording, MAX(event, 0))->attr;
    ebs_sample_id origin;
    if (event < 0 || !ebs_decode_sample_id(attr, record, &origin)) {
        sort->leftovers.strays++;
        return;
    }
    origin.time = credible_time(sort, origin.time);
    sort->latest = MAX(sort->latest, origin.time);
    const ebs_perf_opening *opening =
        origin.cpu < 0 ? ebs_perf_opening_of(sort->recording, origin.id) : NULL;
    if (opening)
        origin.cpu = opening->cpu;
    if (origin.cpu < 0 || origin.cpu >= EBS_MAX_CPUS)
        origin.cpu = -1;
    /* Without `sample_id_all` only samples have times, and mappings must keep their places. */
    if (sort->order == EBS_IN_FILE_ORDER || !origin.time || !attr->sample_id_all) {
        sort->stopped = !sort->take(sort->context, record, (uint32_t)event, &origin);
        return;
    }
    waiting_record waiting = {origin, stored ?: g_memdup2(record, record->size), (uint32_t)event,
                              stored ? 0 : record->size};
    g_array_append_val(sort->waiting, waiting);
    sort->waiting_bytes += sizeof waiting + waiting.copied;
    if (sort->waiting_bytes > sort->room)
        hand_over(sort, 0, sort->room / 2);
}

/* A record of the next round can be older than some of this round, but not than any of the last. */
static void end_round(sorter *sort)
{
    if (sort->recording->parts->len > 1 || !sort->waiting->len)
        return;
    hand_over(sort, sort->round_latest, UINT64_MAX);
    sort->round_latest = sort->latest;
}

static void read_part(sorter *sort, const ebs_perf_part *part)
{
    g_autoptr(ebs_perf_stream) stream = ebs_perf_stream_new(part, true);
    const struct perf_event_header *record;
    const uint8_t *stored;
    while (!sort->stopped && (record = ebs_perf_stream_next(stream, &stored))) {
        if (record->type < EBS_PERF_RECORD_ATTR)
            add_record(sort, record, stored);
        else if (record->type == EBS_PERF_RECORD_FINISHED_ROUND)
            end_round(sort);
    }
    if (!sort->leftovers.end)
        sort->leftovers.end = ebs_perf_stream_end(stream, &sort->leftovers.end_offset);
}

static ebs_perf_leftovers read_all(const ebs_perf_recording *recording, ebs_perf_order order,
                                   uint64_t usual_time, ebs_perf_record_taker take, void *context)
{
    g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(waiting_record));
    g_autofree sorter *sort = g_new0(sorter, 1);
    sort->recording = recording;
    sort->order = order;
    sort->usual_time = usual_time;
    sort->take = take;
    sort->context = context;
    sort->waiting = waiting;
    sort->room = MIN(LEAST_ROOM + ROOM_PER_BYTE * recording->size, MOST_ROOM);
    EBS_EACH(ebs_perf_part, part, recording->parts)
        read_part(sort, part);
    hand_over(sort, UINT64_MAX, 0);
    return sort->leftovers;
}

typedef struct {
    size_t count;
    uint64_t times[3];
} first_times;

static bool note_time(void *context, const struct perf_event_header *record G_GNUC_UNUSED,
                      uint32_t event G_GNUC_UNUSED, const ebs_sample_id *origin)
{
    first_times *first = context;
    if (origin->time)
        first->times[first->count++] = origin->time;
    return first->count < G_N_ELEMENTS(first->times);
}

ebs_perf_leftovers ebs_perf_read_records(const ebs_perf_recording *recording, ebs_perf_order order,
                                         ebs_perf_record_taker take, void *context)
{
    first_times first = {0};
    read_all(recording, EBS_IN_FILE_ORDER, 0, note_time, &first);
    uint64_t low = MIN(first.times[0], first.times[1]), high = MAX(first.times[0], first.times[1]);
    return read_all(recording, order, CLAMP(first.times[2], low, high) ?: high, take, context);
}
