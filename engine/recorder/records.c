/* What each of the kernel's records means to the collector. */
#include <string.h>
#include <sys/sysmacros.h>

#include "base/units.h"
#include "engine/recorder/collector.h"

/* The fields that every tracepoint's record begins with. */
typedef struct {
    uint16_t type;
    uint8_t flags;
    uint8_t preempt_count;
    int32_t global_tid;
} trace_common;

enum {
    IN_HARD_IRQ = 0x08,
    IN_SOFT_IRQ = 0x10,
    IN_NMI = 0x40
};

/* The kernel lifts a throttle at the next tick, but says so only when the task next runs. */
#define LONGEST_THROTTLE_NS (10 * EBS_MS)
/* With more between a switch-out and a switch-in, a task that we do not see may have run. */
#define LONGEST_SWITCH_NS (5 * EBS_US)

void ebs_collector_end_task(ebs_collector *collector, ebs_task *task, int cpu, uint32_t next)
{
    if (cpu >= 0)
        collector->cpus[cpu].last_ended = task->entry.id;
    ebs_switching_exit(&collector->switching, task, collector->time_ns, cpu, next);
    ebs_tasks_end(&collector->tasks, task, collector->time_ns);
}

void ebs_collector_end_exiting(ebs_collector *collector, int cpu, uint32_t next)
{
    ebs_task *task = ebs_tasks_find(&collector->tasks, collector->cpus[cpu].exiting_tid);
    collector->cpus[cpu].exiting_tid = 0;
    if (task && task->exiting)
        ebs_collector_end_task(collector, task, cpu, next);
}

/* Before a TID is given to another task. */
static ebs_task *find_unless_exiting(ebs_collector *collector, pid_t tid)
{
    ebs_task *task = ebs_tasks_find(&collector->tasks, tid);
    if (!task || !task->exiting)
        return task;
    ebs_collector_end_task(collector, task, task->schedule.cpu, EBS_NONE);
    return NULL;
}

static ebs_task *find_or_adopt(ebs_collector *collector, pid_t pid, pid_t tid)
{
    ebs_task *task = ebs_tasks_find(&collector->tasks, tid);
    return task ? task : ebs_collector_adopt(collector, pid, tid);
}

static void take_fork(ebs_collector *collector, const ebs_task_record *record)
{
    ebs_task *namesake = find_unless_exiting(collector, record->tid);
    /* Unless its exit was lost, a live namesake is this very task: found early, or told twice. */
    if (record->tid <= 0 || (namesake && namesake->seen_ns > collector->last_mapping_loss_ns))
        return;
    if (namesake)
        ebs_collector_end_task(collector, namesake, -1, EBS_NONE);
    ebs_task *parent = find_or_adopt(collector, record->parent_pid, record->parent_tid);
    if (!parent && collector->plan->cpu_wide_births)
        return;
    ebs_task *child =
        ebs_tasks_add_born(&collector->tasks, record->pid, record->tid, parent, collector->time_ns);
    if (parent)
        ebs_counters_note_fork(&collector->counters, parent, child, collector->time_ns);
    else
        ebs_counters_note_covered(&collector->counters, child);
    ebs_switching_born(&collector->switching, child);
}

static void take_exit(ebs_collector *collector, int cpu, const ebs_task_record *record)
{
    ebs_task *task = ebs_tasks_find(&collector->tasks, record->tid);
    if (!task || task->exiting)
        return;
    if (!collector->plan->cpu_wide_switches) {
        ebs_collector_end_task(collector, task, cpu, EBS_NONE);
        return;
    }
    ebs_collector_end_exiting(collector, cpu, EBS_NONE);
    task->exiting = true;
    collector->cpus[cpu].exiting_tid = task->tid;
}

static void begin_application(ebs_collector *collector, ebs_task *task, int cpu)
{
    task->entry.start_ns = ebs_journal_time(&collector->journal, collector->time_ns);
    task->schedule.state = EBS_TASK_RUNNING;
    task->schedule.since_ns = collector->time_ns;
    task->schedule.cpu = cpu;
    ebs_switching_found(&collector->switching, task);
}

static void take_comm(ebs_collector *collector, int cpu, const ebs_comm_record *record)
{
    ebs_task *task = find_unless_exiting(collector, record->tid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        task = ebs_tasks_exec(&collector->tasks, record->pid);
    if (!task && !(task = ebs_collector_adopt(collector, record->pid, record->tid)))
        return;
    if (task->schedule.state == EBS_TASK_HELD)
        begin_application(collector, task, cpu);
    g_strlcpy(task->name, record->name, sizeof task->name);
    ebs_tasks_store(&collector->tasks, task);
}

static void take_mmap(ebs_collector *collector, const ebs_mmap_record *record)
{
    ebs_task *task = find_or_adopt(collector, record->pid, record->tid);
    if (!task)
        return;
    ebs_mapping_report report = {
        .start = record->start,
        .length = record->length,
        .file_offset = record->file_offset,
        .device = makedev(record->major, record->minor),
        .inode = record->inode,
        .generation = record->generation,
        .path = record->path,
        .realtime_ns = ebs_clock_ns(CLOCK_REALTIME) - (ebs_ring_now_ns() - collector->time_ns),
    };
    ebs_address_space_map(&task->process->space, task->tid, &report);
}

static uint32_t next_thread(ebs_collector *collector, int cpu, const ebs_cpu_switch_record *record)
{
    const ebs_plan *plan = collector->plan;
    if (!collector->journal.recording)
        return EBS_NONE;
    if (record->other_tid)
        return ebs_neighbours_id(&collector->neighbours, record->other_pid, record->other_tid,
                                 collector->time_ns);
    if (!plan->in_pid_namespace || collector->cpus[cpu].going_idle)
        return EBS_IDLE;
    return plan->switching ? EBS_OTHER_NAMESPACE : EBS_NONE;
}

/* The kernel charges the switch itself to the task that comes in, and so do we. */
static int64_t switch_in_time(const ebs_collector *collector, int cpu,
                              const ebs_cpu_switch_record *record)
{
    const ebs_cpu_state *state = &collector->cpus[cpu];
    bool handed_over = record->header.type == PERF_RECORD_SWITCH_CPU_WIDE &&
                       state->switched_out_tid > 0 && record->other_tid == state->switched_out_tid;
    return handed_over || collector->time_ns - state->switched_out_ns <= LONGEST_SWITCH_NS
               ? state->switched_out_ns
               : collector->time_ns;
}

static void take_switch(ebs_collector *collector, int cpu, const struct perf_event_header *record,
                        const ebs_record_origin *origin)
{
    bool cpu_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE,
         out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (out) {
        collector->cpus[cpu].switched_out_ns = collector->time_ns;
        collector->cpus[cpu].switched_out_tid = origin->tid;
    }
    if (out && collector->cpus[cpu].exiting_tid) {
        ebs_collector_end_exiting(collector, cpu,
                                  next_thread(collector, cpu, (const void *)record));
        return;
    }
    ebs_task *task = cpu_wide ? ebs_tasks_find(&collector->tasks, origin->tid)
                              : find_or_adopt(collector, origin->pid, origin->tid);
    if (task && out)
        ebs_switching_out(&collector->switching, task, collector->time_ns, cpu,
                          record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                          cpu_wide ? next_thread(collector, cpu, (const void *)record) : EBS_NONE);
    else if (task)
        ebs_switching_in(&collector->switching, task,
                         switch_in_time(collector, cpu, (const void *)record), cpu);
}

static pid_t trace_field(const ebs_trace_record *record, int offset)
{
    int32_t value = 0;
    if (offset >= 0 && (size_t)offset + sizeof value <= record->raw_size)
        memcpy(&value, record->raw + offset, sizeof value);
    return value;
}

static uint32_t waker_of(ebs_collector *collector, const ebs_trace_record *record,
                         const trace_common *common, int cpu)
{
    if (common->flags & (IN_HARD_IRQ | IN_SOFT_IRQ | IN_NMI) || !common->global_tid)
        return EBS_WOKEN_BY_INTERRUPT;
    if (!record->origin.tid)
        return EBS_OTHER_NAMESPACE;
    const ebs_task *exiting = ebs_tasks_find(&collector->tasks, collector->cpus[cpu].exiting_tid);
    if (exiting)
        return exiting->entry.id;
    /* A process's last thread has given up its TID by the time that it wakes the parent. */
    bool gave_up_tid = record->origin.tid < 0 && !collector->plan->in_pid_namespace;
    return ebs_neighbours_id(&collector->neighbours, record->origin.pid,
                             gave_up_tid ? common->global_tid : record->origin.tid,
                             collector->time_ns);
}

/* A tracepoint's own fields hold the kernel's TIDs, and the record's origin ebs's namespace's. */
static void take_trace(ebs_collector *collector, int cpu, const ebs_trace_record *record)
{
    const ebs_plan *plan = collector->plan;
    trace_common common;
    memcpy(&common, record->raw, sizeof common);
    if (common.type != ebs_tracepoint_id(plan->waking)) {
        collector->cpus[cpu].going_idle =
            trace_field(record, collector->trace_offsets.next_tid) == 0;
        ebs_task *leaving = ebs_tasks_find(&collector->tasks, record->origin.tid);
        if (leaving)
            ebs_tasks_set_global_tid(&collector->tasks, leaving, common.global_tid);
        return;
    }
    GHashTable *table =
        plan->in_pid_namespace ? collector->tasks.by_global_tid : collector->tasks.by_tid;
    ebs_task *woken = g_hash_table_lookup(
        table, GINT_TO_POINTER(trace_field(record, collector->trace_offsets.woken_tid)));
    if (woken)
        ebs_switching_wake(&collector->switching, woken, collector->time_ns,
                           collector->journal.recording ? waker_of(collector, record, &common, cpu)
                                                        : EBS_NONE);
}

/* For a sample of no live task: one that is past its exit record, or the idle task. */
static uint32_t stand_in(ebs_collector *collector, int cpu, const ebs_record_origin *origin)
{
    uint32_t id = origin->tid < 0
                      ? collector->cpus[cpu].last_ended
                      : ebs_tasks_just_ended(&collector->tasks, origin->tid, collector->time_ns);
    if (id != EBS_NONE)
        return id;
    uint32_t *shared = origin->tid ? &collector->unknown_thread : &collector->idle_thread;
    if (*shared == EBS_NONE)
        *shared = ebs_tasks_add_entry(&collector->tasks, 0, 0,
                                      origin->tid                         ? "[exited]"
                                      : collector->plan->in_pid_namespace ? "[other namespace]"
                                                                          : "[idle]",
                                      false);
    return *shared;
}

/* In frequency mode a software event reports the period that begins, not the one that has ended,
 * so a sample stands for the period of the one before it on that thread and CPU. */
static uint64_t weight_of(ebs_collector *collector, const ebs_stream *stream,
                          const ebs_sample_record *record, uint64_t period)
{
    if (!stream->attr->freq)
        return stream->attr->sample_period;
    if (ebs_plan_event(collector->plan, stream->event)->event->kind != EBS_EVENT_SOFTWARE)
        return period;
    uint64_t owner = record->id << 32 | (uint32_t)record->origin.tid;
    ebs_open_period *open = &collector->open_periods[owner % EBS_OPEN_PERIODS];
    uint64_t ended = open->owner == owner ? open->period : period;
    *open = (ebs_open_period){owner, period};
    return ended;
}

static void take_sample(ebs_collector *collector, int cpu, const ebs_sample_record *record)
{
    const ebs_stream *stream = ebs_counters_stream(&collector->counters, record->id);
    if (!stream) /* from a closed generation, through a child that missed its disabling */
        return;
    ebs_task *task = find_or_adopt(collector, record->origin.pid, record->origin.tid);
    ebs_address_space *space = task ? &task->process->space : NULL;
    ebs_sample_parts parts;
    ebs_sample_parse(record, stream->attr, &parts);
    if (stream->event == EBS_NONE) {
        if (task && !collector->stop_reason)
            task->schedule.stack = ebs_stacks_add(collector->stacks, &parts, space);
        return;
    }
    ebs_event_state *event = &collector->events[stream->event];
    uint64_t weight = weight_of(collector, stream, record, parts.period);
    if (!collector->journal.recording || (task && ebs_stream_is_duplicate(stream, task))) {
        event->set_aside += weight;
        return;
    }
    ebs_sample sample = {
        .time_ns = ebs_journal_time(&collector->journal, collector->time_ns),
        .weight = weight,
        .thread = task ? task->entry.id : stand_in(collector, cpu, &record->origin),
        .stack = ebs_stacks_add(collector->stacks, &parts, space),
        .event = stream->event,
        .cpu = cpu,
    };
    g_array_append_val(collector->journal.batch->samples, sample);
    event->samples++;
    event->weight += weight;
    collector->samples++;
    collector->tuner.samples_since_measure++;
}

static void take_throttle(ebs_collector *collector, int cpu, const ebs_throttle_record *record)
{
    const ebs_stream *stream = ebs_counters_stream(&collector->counters, record->id);
    if (!stream || stream->event == EBS_NONE || !collector->journal.recording)
        return;
    ebs_event_state *event = &collector->events[stream->event];
    if (record->header.type == PERF_RECORD_THROTTLE) {
        event->throttles++;
        collector->cpus[cpu].throttled_ns = collector->time_ns;
    } else if (collector->cpus[cpu].throttled_ns) {
        event->throttled_ns += (uint64_t)MIN(collector->time_ns - collector->cpus[cpu].throttled_ns,
                                             LONGEST_THROTTLE_NS);
    }
}

void ebs_collector_add_gap(ebs_collector *collector, const ebs_cpu_ring *ring, uint64_t records)
{
    const ebs_journal *journal = &collector->journal;
    collector->lost[ring->kind] += records;
    ebs_gap gap = {(ebs_gap_kind)ring->kind, ring->cpu,
                   ebs_journal_time(journal, MIN(ring->last_ns, collector->time_ns)),
                   ebs_journal_time(journal, collector->time_ns), records};
    g_array_append_val(journal->batch->gaps, gap);
    if (ring->kind == EBS_SWITCH_RING) {
        collector->switching.last_loss_ns = collector->time_ns;
        collector->cpus[ring->cpu].switched_out_tid = 0;
        ebs_collector_end_exiting(collector, ring->cpu, EBS_NONE);
    } else if (ring->kind == EBS_MAPPING_RING) {
        collector->last_mapping_loss_ns = collector->time_ns;
        collector->mappings_lost = true;
    }
}

void ebs_collector_take_record(void *context, ebs_cpu_ring *ring,
                               const struct perf_event_header *record,
                               const ebs_record_origin *origin)
{
    ebs_collector *collector = context;
    if (collector->stop_reason &&
        (ring->kind != EBS_SAMPLE_RING || record->type != PERF_RECORD_SAMPLE))
        return;
    if (!collector->stop_reason)
        collector->time_ns = MAX(collector->time_ns, (int64_t)origin->time);
    const void *body = record;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (ring->kind == EBS_SAMPLE_RING)
            take_sample(collector, ring->cpu, body);
        else
            take_trace(collector, ring->cpu, body);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        take_switch(collector, ring->cpu, record, origin);
        break;
    case PERF_RECORD_MMAP2:
        take_mmap(collector, body);
        break;
    case PERF_RECORD_COMM:
        take_comm(collector, ring->cpu, body);
        break;
    case PERF_RECORD_FORK:
        take_fork(collector, body);
        break;
    case PERF_RECORD_EXIT:
        take_exit(collector, ring->cpu, body);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        take_throttle(collector, ring->cpu, body);
        break;
    case PERF_RECORD_LOST:
        ebs_collector_add_gap(collector, ring, ((const ebs_lost_record *)body)->count);
        break;
    default:
        break;
    }
    ebs_collector_after_record(collector);
}
