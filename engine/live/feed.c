#include "engine/live/feed.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/units.h"
#include "engine/live/futex.h"

void ebs_feed_init(ebs_feed *feed, ebs_rings *rings, ebs_counters *counters, pid_t held)
{
    feed->plan = counters->plan;
    feed->rings = rings;
    feed->counters = counters;
    feed->recorder = counters->recorder;
    feed->status = ebs_recorder_get_status(feed->recorder);
    feed->held = held;
    for (uint32_t id = 0; id < feed->plan->events->len; id++)
        feed->reports_next_period[id] =
            ebs_event_reports_next_period(ebs_plan_event(feed->plan, id)->event);
    ebs_execs_init(&feed->execs, counters);
    ebs_wakeups_init(&feed->wakeups, feed->plan, feed->recorder, &counters->openings);
}

void ebs_feed_clear(ebs_feed *feed)
{
    ebs_execs_clear(&feed->execs);
    ebs_wakeups_clear(&feed->wakeups);
}

/* In frequency mode some events report the period that begins, not the one that has ended,
 * so a sample stands for the period of the one before it on that thread and CPU. */
static uint64_t weight_of(ebs_feed *feed, const ebs_stream *stream,
                          const ebs_decoded_sample *sample)
{
    if (!stream->attr->freq)
        return stream->attr->sample_period;
    if (!feed->reports_next_period[stream->event])
        return sample->period;
    uint64_t owner = sample->origin.id << 32 | (uint32_t)sample->origin.tid;
    ebs_open_period *open = &feed->open_periods[owner % EBS_OPEN_PERIODS];
    uint64_t ended = open->owner == owner ? open->period : sample->period;
    *open = (ebs_open_period){owner, sample->period};
    return ended;
}

/* An event of user code can raise its interrupt just after the task has entered the kernel. */
static void charge_to_user_code(ebs_decoded_sample *sample)
{
    sample->mode = PERF_RECORD_MISC_USER;
    sample->ip = sample->user_length ? sample->user_chain[0] : 0;
    sample->kernel_length = 0;
}

static bool is_outsider(const ebs_feed *feed, pid_t tid)
{
    return ebs_target_has_outsiders(feed->plan->target) && tid > 0 &&
           !ebs_recorder_knows_task(feed->recorder, tid);
}

static void take_sample(ebs_feed *feed, const ebs_sample_id *origin,
                        const ebs_sample_record *record)
{
    /* There is no stream for a closed generation, which a child that missed its disabling has. */
    const ebs_stream *stream = ebs_counters_stream(feed->counters, record->id);
    ebs_decoded_sample sample;
    if (!stream || !ebs_decode_sample(stream->attr, &record->header, &sample))
        return;
    sample.origin.tid = origin->tid;
    sample.origin.cpu = origin->cpu;
    if (stream->attr->exclude_kernel && sample.mode == PERF_RECORD_MISC_KERNEL)
        charge_to_user_code(&sample);
    if (stream->event == EBS_NONE) {
        if (sample.raw)
            ebs_wakeups_take_stack(&feed->wakeups, &sample);
        else
            ebs_recorder_switch_stack(feed->recorder, &sample, ebs_futex_of_sample(&sample));
        return;
    }
    uint64_t weight = weight_of(feed, stream, &sample);
    if (is_outsider(feed, origin->tid) ||
        ebs_counters_is_duplicate(feed->counters, stream, origin) ||
        !ebs_recorder_sample(feed->recorder, &sample, stream->event, weight))
        feed->set_aside[stream->event] += weight;
}

static void take_switch(ebs_feed *feed, const ebs_sample_id *origin,
                        const ebs_cpu_switch_record *record)
{
    ebs_switch_record decoded = {
        .out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT,
        .preempted = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
        .cpu_wide = record->header.type == PERF_RECORD_SWITCH_CPU_WIDE,
    };
    if (decoded.cpu_wide) {
        decoded.other_pid = record->other_pid;
        decoded.other_tid = record->other_tid
                                ? record->other_tid
                                : ebs_wakeups_nameless_next(&feed->wakeups, origin->cpu);
    }
    ebs_recorder_switch(feed->recorder, origin, &decoded);
}

/* The origin, with the task that a record is about in place of the one that was on the CPU. */
static ebs_sample_id about(const ebs_sample_id *origin, pid_t pid, pid_t tid)
{
    return (ebs_sample_id){.pid = pid, .tid = tid, .cpu = origin->cpu, .time = origin->time};
}

static void take_mmap(ebs_feed *feed, const ebs_sample_id *origin, const ebs_mmap_record *record)
{
    ebs_mapping_report report = {
        .start = record->start,
        .length = record->length,
        .file_offset = record->file_offset,
        .device = makedev(record->major, record->minor),
        .inode = record->inode,
        .generation = record->generation,
        .path = record->path,
        .realtime_ns = ebs_clock_ns(CLOCK_REALTIME) - (ebs_ring_now_ns() - (int64_t)origin->time),
        .is_data = record->header.misc & PERF_RECORD_MISC_MMAP_DATA,
        .shared = record->flags & MAP_SHARED,
        .protection = record->protection,
    };
    ebs_sample_id task = about(origin, record->pid, record->tid);
    if (!report.is_data)
        ebs_execs_end(&feed->execs, record->pid);
    if (feed->regions && !report.is_data)
        ebs_regions_note_mapping(feed->regions, record->pid, record->path);
    ebs_recorder_mapping(feed->recorder, &task, &report);
}

static void take_comm(ebs_feed *feed, const ebs_sample_id *origin, const ebs_comm_record *record)
{
    if (record->tid == feed->held)
        feed->held = 0;
    ebs_sample_id task = about(origin, record->pid, record->tid);
    bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    ebs_recorder_comm(feed->recorder, &task, record->name, exec);
    if (exec)
        ebs_execs_begin(&feed->execs, record->pid, record->name);
}

static void take_task(ebs_feed *feed, const ebs_sample_id *origin, const ebs_task_record *record)
{
    ebs_sample_id task = about(origin, record->pid, record->tid);
    if (record->header.type == PERF_RECORD_FORK) {
        if (feed->plan->target != EBS_TARGET_THREADS)
            ebs_recorder_fork(feed->recorder, &task, record->parent_pid, record->parent_tid);
    } else if (!ebs_execs_take_false_exit(&feed->execs, &task)) {
        ebs_recorder_exit(feed->recorder, &task);
    }
}

static void take_throttle(ebs_feed *feed, const ebs_sample_id *origin,
                          const ebs_throttle_record *record)
{
    const ebs_stream *stream = ebs_counters_stream(feed->counters, record->id);
    if (stream && stream->event != EBS_NONE)
        ebs_recorder_throttle(feed->recorder, origin, stream->event,
                              record->header.type == PERF_RECORD_THROTTLE);
}

void ebs_feed_loss(ebs_feed *feed, const ebs_cpu_ring *ring, uint64_t records)
{
    ebs_recorder_loss(feed->recorder, (ebs_gap_kind)ring->kind, ring->cpu, ring->last_ns, records);
    if (ring->kind == EBS_MAPPING_RING) {
        feed->mapping_gaps++;
        ebs_execs_end_all(&feed->execs);
    }
}

void ebs_feed_take(void *context, ebs_cpu_ring *ring, const struct perf_event_header *record,
                   const ebs_record_origin *from)
{
    ebs_feed *feed = context;
    const ebs_sample_id origin = {
        .pid = from->pid,
        .tid = !from->tid && feed->plan->in_pid_namespace ? EBS_TID_HIDDEN : from->tid,
        .cpu = ring->cpu,
        .time = from->time,
    };
    const void *body = record;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (ring->kind == EBS_SAMPLE_RING) {
            take_sample(feed, &origin, body);
        } else {
            const ebs_trace_record *trace = body;
            ebs_wakeups_take(&feed->wakeups, &origin, trace->raw, trace->raw_size);
        }
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        take_switch(feed, &origin, body);
        break;
    case PERF_RECORD_MMAP2:
        take_mmap(feed, &origin, body);
        break;
    case PERF_RECORD_COMM:
        take_comm(feed, &origin, body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        take_task(feed, &origin, body);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        take_throttle(feed, &origin, body);
        break;
    case PERF_RECORD_LOST:
        ebs_recorder_advance(feed->recorder, (int64_t)origin.time);
        ebs_feed_loss(feed, ring, ((const ebs_lost_record *)body)->count);
        break;
    default:
        break;
    }
    /* Once the recorder has met a limit, more samples would only cost the application. */
    if (feed->status->stop_reason)
        ebs_counters_set_sampling(feed->counters, false);
}

void ebs_feed_drain(ebs_feed *feed)
{
    int64_t until_ns = ebs_ring_now_ns();
    ebs_rings_drain(feed->rings, until_ns, ebs_feed_take, feed);
    ebs_recorder_advance(feed->recorder, until_ns);
}
