#include "engine/perfdata/feed.h"

#include "engine/perfdata/mapping.h"
#include "engine/perfdata/setup.h"
#include "pmu/record.h"

enum {
    LAST_KNOWN_TYPE = 21,        /* PERF_RECORD_AUX_OUTPUT_HW_ID */
    DROPPED_BY_FILTER = 1 << 15, /* in the `misc` of PERF_RECORD_LOST_SAMPLES: on purpose */
    MAPPINGS_PER_FLUSH = 256,    /* a flush closes the files that nothing maps any more */
    /* Each fork copies its parent's mappings, so a small file could ask for any number. */
    LEAST_MAPPING_LIMIT = 1 << 19,
};

/* A counter that samples read. An inherited one counts for each thread apart. */
typedef struct {
    uint64_t id;
    uint64_t tid;
    uint64_t value;
} counter;

typedef struct {
    const ebs_perf_recording *recording;
    const ebs_setup *setup;
    const uint32_t *ids;
    ebs_recorder *recorder;
    ebs_perf_omissions omissions;

    GHashTable *counters;
    GHashTable *mapping_counts; /* by PID */
    uint64_t live_mappings;
    uint64_t mapping_records;
    bool awaits_program; /* the first task to be named is the one that perf launched */
    uint64_t lost_samples[EBS_MAX_EVENTS];
    uint64_t lost_in_rings;    /* as the kernel's records told */
    uint64_t lost_by_readings; /* the same losses, as perf read them from the events at the end */
    int64_t last_record_ns[EBS_MAX_CPUS + 1]; /* by CPU, after one for "not known" */
    uint64_t chain[EBS_MAX_DEPTH];
} feeder;

static guint hash_counter(const void *key)
{
    return (guint)(((const counter *)key)->id * 65599 + ((const counter *)key)->tid);
}

static gboolean same_counter(const void *one, const void *other)
{
    return memcmp(one, other, offsetof(counter, value)) == 0;
}

static void add_sample(feeder *feed, const ebs_decoded_sample *sample, uint32_t event,
                       uint64_t weight)
{
    if (feed->ids[event] != EBS_NONE)
        ebs_recorder_sample(feed->recorder, sample, feed->ids[event], weight);
}

/* As in perf, each counter that a sample reads gets a sample, weighing what it counted since. */
static void add_read_samples(feeder *feed, const ebs_decoded_sample *sample, bool inherited)
{
    for (size_t i = 0; i < sample->values.count; i++) {
        ebs_read_value read = ebs_read_value_at(&sample->values, i);
        const ebs_perf_opening *opening = ebs_perf_opening_of(feed->recording, read.id);
        if (!opening)
            continue;
        counter wanted = {read.id, inherited ? (uint64_t)sample->origin.tid : 0, 0};
        counter *known = g_hash_table_lookup(feed->counters, &wanted);
        if (!known)
            g_hash_table_add(feed->counters, known = g_memdup2(&wanted, sizeof wanted));
        /* A lower value is a new thread's, with the TID of an earlier one. */
        uint64_t weight = read.value >= known->value ? read.value - known->value : read.value;
        known->value = read.value;
        if (weight)
            add_sample(feed, sample, opening->event, weight);
    }
}

/* In call-stack mode the branch records are the calls that have not yet returned. */
static void take_chain_from_branches(feeder *feed, ebs_decoded_sample *sample)
{
    size_t calls = MIN(sample->branch_count, EBS_MAX_DEPTH - 1);
    sample->branch_count = 0;
    if (!calls)
        return;
    feed->chain[0] = sample->mode == PERF_RECORD_MISC_USER ? sample->ip
                     : sample->user_length                 ? sample->user_chain[0]
                                                           : sample->branches[0].to;
    /* A chain holds return addresses, from which the unwinder steps back by one byte. */
    for (size_t i = 0; i < calls; i++)
        feed->chain[i + 1] = sample->branches[i].from + 1;
    sample->user_chain = feed->chain;
    sample->user_length = calls + 1;
    sample->exact_chain = true;
}

static void take_sample(feeder *feed, const struct perf_event_header *record, uint32_t index,
                        const ebs_sample_id *origin)
{
    const ebs_perf_event *event = ebs_perf_event_at(feed->recording, index);
    const struct perf_event_attr *attr = &event->attr;
    ebs_decoded_sample sample;
    if (!ebs_decode_sample(attr, record, &sample)) {
        feed->omissions.leftovers.strays++;
        return;
    }
    sample.origin = *origin;
    sample.exact_chain = ebs_perf_chains_are_unwound(feed->recording, attr);
    feed->omissions.guest_samples += ebs_perf_is_from_guest(record);
    if (ebs_perf_has_branch_call_stack(attr))
        take_chain_from_branches(feed, &sample);
    if (feed->setup->has_switch_stacks && ebs_perf_gives_switch_stacks(event))
        ebs_recorder_switch_stack(feed->recorder, &sample, 0);
    if (sample.values.count && sample.values.id_at)
        add_read_samples(feed, &sample, attr->inherit);
    else
        add_sample(feed, &sample, index,
                   attr->sample_type & PERF_SAMPLE_PERIOD ? sample.period : attr->sample_period);
}

static size_t mapping_count(const feeder *feed, pid_t pid)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(feed->mapping_counts, GINT_TO_POINTER(pid)));
}

static void set_mapping_count(feeder *feed, pid_t pid, size_t count)
{
    feed->live_mappings += count - mapping_count(feed, pid);
    if (count)
        g_hash_table_insert(feed->mapping_counts, GINT_TO_POINTER(pid), GSIZE_TO_POINTER(count));
    else
        g_hash_table_remove(feed->mapping_counts, GINT_TO_POINTER(pid));
    feed->omissions.too_many_mappings =
        feed->live_mappings > LEAST_MAPPING_LIMIT + 2 * feed->recording->size;
}

/* The origin is the task that was on the CPU, which the record need not be about. */
static ebs_sample_id about(const ebs_sample_id *origin, pid_t pid, pid_t tid)
{
    return (ebs_sample_id){.pid = pid, .tid = tid, .cpu = origin->cpu, .time = origin->time};
}

static void take_mapping(feeder *feed, const struct perf_event_header *record,
                         const ebs_sample_id *origin)
{
    g_autoptr(ebs_perf_mapping) mapping = ebs_perf_mapping_new(feed->recording, record);
    if (!mapping || (mapping->in_kernel && mapping->report.is_data))
        return;
    if (mapping->in_kernel) {
        ebs_recorder_kernel_mapping(feed->recorder, &mapping->report);
        return;
    }
    ebs_sample_id task = about(origin, mapping->pid, mapping->tid);
    ebs_recorder_mapping(feed->recorder, &task, &mapping->report);
    set_mapping_count(feed, task.pid, mapping_count(feed, task.pid) + 1);
    if (++feed->mapping_records % MAPPINGS_PER_FLUSH == 0)
        ebs_recorder_flush(feed->recorder);
}

static void take_comm(feeder *feed, const ebs_comm_record *record, const ebs_sample_id *origin)
{
    g_autofree char *name =
        g_strndup(record->name, strnlen(record->name, record->header.size - sizeof *record));
    ebs_sample_id task = about(origin, record->pid, record->tid);
    bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    bool is_program =
        feed->awaits_program && task.pid > 0 && !ebs_recorder_knows_task(feed->recorder, task.pid);
    feed->awaits_program = false;
    if (is_program)
        ebs_recorder_add_held(feed->recorder, task.pid, 0);
    /* The program begins at the exec that follows, not at the name that perf made up for it. */
    if (!is_program || origin->time)
        ebs_recorder_comm(feed->recorder, &task, name, exec);
    if (exec)
        set_mapping_count(feed, task.pid, 0);
}

static void take_fork(feeder *feed, const ebs_task_record *record, const ebs_sample_id *origin,
                      bool made_up)
{
    /* perf makes one up for each task that was there before, and then lists its mappings. */
    if (made_up || record->header.misc & PERF_RECORD_MISC_FORK_EXEC)
        return;
    ebs_sample_id task = about(origin, record->pid, record->tid);
    ebs_recorder_fork(feed->recorder, &task, record->parent_pid, record->parent_tid);
    if (record->pid != record->parent_pid)
        set_mapping_count(feed, record->pid, mapping_count(feed, record->parent_pid));
}

static void take_exit(feeder *feed, const ebs_task_record *record, const ebs_sample_id *origin)
{
    ebs_sample_id task = about(origin, record->pid, record->tid);
    ebs_recorder_exit(feed->recorder, &task);
    if (record->pid == record->tid)
        set_mapping_count(feed, record->pid, 0);
}

static void take_switch(feeder *feed, const struct perf_event_header *record,
                        const ebs_sample_id *origin)
{
    ebs_switch_record change = {
        .out = record->misc & PERF_RECORD_MISC_SWITCH_OUT,
        .preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
        .cpu_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE,
    };
    if (change.cpu_wide) {
        change.other_pid = ((const ebs_cpu_switch_record *)record)->other_pid;
        change.other_tid = ((const ebs_cpu_switch_record *)record)->other_tid;
    }
    ebs_recorder_switch(feed->recorder, origin, &change);
}

/* perf has one ring for each CPU, so a record of any kind may have been among those lost. */
static void take_loss(feeder *feed, const ebs_lost_record *record, const ebs_sample_id *origin)
{
    int64_t since_ns = feed->last_record_ns[origin->cpu + 1];
    feed->lost_in_rings += record->count;
    ebs_recorder_advance(feed->recorder, (int64_t)origin->time);
    ebs_recorder_loss(feed->recorder, EBS_LOST_SAMPLES, origin->cpu, since_ns, record->count);
    if (feed->setup->has_switches)
        ebs_recorder_loss(feed->recorder, EBS_LOST_SWITCHES, origin->cpu, since_ns, 0);
}

/* The kernel writes one for samples that the hardware dropped. perf adds one with no time for each
 * event at the end, which counts again what the rings lost. */
static void take_lost_samples(feeder *feed, const struct perf_event_header *record, uint32_t id,
                              const ebs_sample_id *origin)
{
    uint64_t count = *(const uint64_t *)(record + 1);
    if (record->misc & DROPPED_BY_FILTER || id == EBS_NONE)
        return;
    feed->lost_samples[id] += count;
    if (!origin->time) {
        feed->lost_by_readings += count;
        return;
    }
    ebs_recorder_advance(feed->recorder, (int64_t)origin->time);
    ebs_recorder_loss(feed->recorder, EBS_LOST_SAMPLES, origin->cpu, (int64_t)origin->time, count);
}

static size_t least_size(uint32_t type)
{
    switch (type) {
    case PERF_RECORD_COMM:
        return sizeof(ebs_comm_record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return sizeof(ebs_task_record);
    case PERF_RECORD_LOST:
        return sizeof(ebs_lost_record);
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_LOST_SAMPLES:
        return sizeof(struct perf_event_header) + sizeof(uint64_t);
    default:
        return 0;
    }
}

static bool take_record(void *context, const struct perf_event_header *record, uint32_t event,
                        const ebs_sample_id *origin)
{
    feeder *feed = context;
    const void *body = record;
    if (record->size < least_size(record->type)) {
        feed->omissions.leftovers.strays++;
        return true;
    }
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(feed, record, event, origin);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_KSYMBOL:
        take_mapping(feed, record, origin);
        break;
    case PERF_RECORD_COMM:
        take_comm(feed, body, origin);
        break;
    case PERF_RECORD_FORK:
        take_fork(feed, body, origin,
                  !origin->time && ebs_perf_event_at(feed->recording, event)->attr.sample_id_all &&
                      feed->setup->start_clock_ns);
        break;
    case PERF_RECORD_EXIT:
        take_exit(feed, body, origin);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        take_switch(feed, record, origin);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        if (feed->ids[event] != EBS_NONE)
            ebs_recorder_throttle(feed->recorder, origin, feed->ids[event],
                                  record->type == PERF_RECORD_THROTTLE);
        break;
    case PERF_RECORD_LOST:
        take_loss(feed, body, origin);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        take_lost_samples(feed, record, feed->ids[event], origin);
        break;
    default:
        feed->omissions.unknown_records += record->type > LAST_KNOWN_TYPE;
    }
    if (origin->time)
        feed->last_record_ns[origin->cpu + 1] = (int64_t)origin->time;
    return !feed->omissions.too_many_mappings &&
           !ebs_recorder_get_status(feed->recorder)->stop_reason;
}

static void finish(feeder *feed)
{
    /* A ring that stays full to the end never gets room for the record of its loss. */
    if (feed->lost_by_readings > feed->lost_in_rings)
        ebs_recorder_loss(feed->recorder, EBS_LOST_SAMPLES, -1, INT64_MAX,
                          feed->lost_by_readings - feed->lost_in_rings);
    /* perf keeps no final counts, so nothing tells how much went unsampled. */
    for (uint32_t id = 0; id < feed->setup->events->len; id++)
        ebs_recorder_reading(
            feed->recorder, id,
            &(ebs_event_reading){.running_fraction = 1, .lost = feed->lost_samples[id]});
}

ebs_perf_omissions ebs_perf_feed(const ebs_perf_recording *recording, const ebs_setup *setup,
                                 const uint32_t *ids, ebs_recorder *recorder)
{
    g_autoptr(GHashTable) counters =
        g_hash_table_new_full(hash_counter, same_counter, g_free, NULL);
    g_autoptr(GHashTable) mapping_counts = g_hash_table_new(NULL, NULL);
    g_autofree feeder *feed = g_new0(feeder, 1);
    feed->recording = recording;
    feed->setup = setup;
    feed->ids = ids;
    feed->recorder = recorder;
    feed->counters = counters;
    feed->awaits_program = ebs_perf_launched_program(recording) && !setup->whole_machine;
    feed->mapping_counts = mapping_counts;
    /* As in perf, an address is the kernel's own only where the recording says so. */
    ebs_recorder_kernel_mapping(recorder,
                                &(ebs_mapping_report){.length = UINT64_MAX, .path = "[unknown]"});
    ebs_perf_leftovers leftovers =
        ebs_perf_read_records(recording, EBS_IN_TIME_ORDER, take_record, feed);
    finish(feed);
    leftovers.strays += feed->omissions.leftovers.strays;
    feed->omissions.leftovers = leftovers;
    return feed->omissions;
}
