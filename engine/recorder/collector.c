#include "engine/recorder/collector.h"

#include "base/each.h"
#include "base/units.h"
#include "engine/live/this_machine.h"
#include "engine/plan/description.h"

#define FLUSH_EVERY_NS (900 * EBS_MS)
#define IDLE_STEP_NS (250 * EBS_MS)
#define MEASURING_STEP_NS (40 * EBS_MS)
#define LIMITED_STEP_NS (10 * EBS_MS) /* so that a limit is noticed soon */
#define LARGEST_BATCH (512 * EBS_KIB)
#define SMALLEST_BATCH ((size_t)512)
#define CLOSING_BYTES 512
#define NEAR_MAX_SIZE (8 * LARGEST_BATCH)

enum {
    RESERVED_DESCRIPTORS = 128,
    DESCRIPTOR_SHARE_FOR_BINARIES = 8
};

/* The application has been forked already, and keeps its own limit. */
static size_t raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max - limit.rlim_max / DESCRIPTOR_SHARE_FOR_BINARIES;
}

static ebs_collector *collector_new(const ebs_plan *plan, pid_t application)
{
    ebs_collector *collector = g_new0(ebs_collector, 1);
    collector->plan = plan;
    collector->root_pid = application;
    collector->idle_thread = collector->unknown_thread = EBS_NONE;
    collector->batch_budget = SIZE_MAX;
    ebs_journal_init(&collector->journal, plan->notices);
    ebs_code_files_init(&collector->files, &ebs_this_machine);
    collector->tasks.journal = &collector->journal;
    collector->tasks.files = &collector->files;
    collector->tasks.store_lifetimes = plan->activity->track_threads;
    ebs_tasks_init(&collector->tasks);
    ebs_neighbours_init(&collector->neighbours, &collector->tasks);
    collector->switching = (ebs_switching){.tasks = &collector->tasks,
                                           .online = plan->online,
                                           .enabled = plan->switches,
                                           .wakers = plan->waking != NULL};
    collector->stacks =
        ebs_stacks_new(&collector->journal, &collector->files, plan->stacks != EBS_STACKS_NONE);
    collector->cpus = g_new0(ebs_cpu_state, (size_t)hwloc_bitmap_last(plan->online) + 1);
    EBS_EACH_CPU(cpu, plan->online)
        collector->cpus[cpu].last_ended = EBS_NONE;
    collector->trace_offsets.woken_tid =
        plan->waking ? ebs_tracepoint_offset(plan->waking, "pid") : -1;
    collector->trace_offsets.next_tid =
        plan->switching ? ebs_tracepoint_offset(plan->switching, "next_pid") : -1;
    return collector;
}

ebs_error *ebs_collector_new(const ebs_plan *plan, pid_t application, bool sampling,
                             ebs_collector **out)
{
    g_autoptr(ebs_collector) collector = collector_new(plan, application);
    size_t descriptors = raise_descriptor_limit();
    EBS_TRY(ebs_rings_open(&collector->rings, plan));
    descriptors -= MIN(descriptors, collector->rings.all->len + RESERVED_DESCRIPTORS);
    ebs_counters_init(&collector->counters, plan, &collector->rings, &collector->tasks,
                      descriptors);
    ebs_tuner_init(&collector->tuner, &collector->counters, &collector->rings, collector->stacks);
    EBS_TRY(ebs_counters_open_cpu_wide(&collector->counters));
    if (plan->target == EBS_TARGET_APPLICATION) {
        ebs_task *task = ebs_tasks_add_born(&collector->tasks, application, application, NULL,
                                            ebs_ring_now_ns());
        task->entry.priority = getpriority(PRIO_PROCESS, (id_t)application);
        task->entry.unrecorded_cpu_ns = ebs_proc_cpu_ns(application);
        EBS_TRY(ebs_counters_open_at_exec(&collector->counters, task, sampling));
    } else {
        EBS_TRY(ebs_collector_attach(collector));
    }
    *out = g_steal_pointer(&collector);
    return NULL;
}

void ebs_collector_free(ebs_collector *collector)
{
    if (!collector)
        return;
    ebs_counters_clear(&collector->counters);
    ebs_rings_close(&collector->rings);
    ebs_tuner_clear(&collector->tuner);
    ebs_neighbours_clear(&collector->neighbours);
    ebs_tasks_clear(&collector->tasks);
    ebs_journal_clear(&collector->journal);
    ebs_stacks_free(collector->stacks);
    ebs_code_files_clear(&collector->files);
    ebs_error_free(collector->error);
    g_free(collector->cpus);
    g_free(collector);
}

static void store_window(ebs_collector *collector)
{
    const ebs_journal *journal = &collector->journal;
    ebs_window window = {ebs_journal_time(journal, journal->window_start_ns),
                         ebs_journal_time(journal, collector->time_ns + EBS_TICK)};
    g_array_append_val(journal->batch->windows, window);
}

static void begin_window(ebs_collector *collector)
{
    collector->journal.recording = true;
    collector->journal.window_start_ns = collector->time_ns;
    collector->window_times = ebs_proc_cpu_times(collector->plan->cpus);
    ebs_switching_begin_window(&collector->switching);
}

static void end_window(ebs_collector *collector)
{
    if (!collector->journal.recording)
        return;
    EBS_EACH_CPU(cpu, collector->plan->online)
        ebs_collector_end_exiting(collector, cpu, EBS_NONE);
    store_window(collector);
    collector->time_ns += EBS_TICK;
    ebs_switching_end_window(&collector->switching, collector->time_ns);
    collector->past_times = ebs_collector_cpu_times(collector);
    collector->journal.recording = false;
}

static void stop(ebs_collector *collector, ebs_stop_reason reason)
{
    if (!collector->stop_reason)
        collector->stop_reason = reason;
    ebs_counters_set_sampling(&collector->counters, false);
    end_window(collector);
}

static void fail(ebs_collector *collector, ebs_error *error)
{
    if (!error)
        return;
    if (collector->error)
        ebs_error_free(error);
    else
        collector->error = error;
    stop(collector, EBS_STOP_ERROR);
}

static uint64_t room_left(const ebs_collector *collector)
{
    uint64_t limit = collector->plan->activity->max_size,
             used = collector->journal.size + CLOSING_BYTES;
    return !limit ? UINT64_MAX : limit > used ? limit - used : 0;
}

static void set_batch_budget(ebs_collector *collector)
{
    collector->batch_budget = CLAMP(room_left(collector), SMALLEST_BATCH, LARGEST_BATCH);
    if (!room_left(collector))
        stop(collector, EBS_STOP_MAX_SIZE);
}

static void flush(ebs_collector *collector)
{
    if (collector->journal.recording)
        store_window(collector);
    ebs_totals totals;
    ebs_collector_sum(collector, &totals);
    fail(collector,
         ebs_journal_flush(&collector->journal, &totals, room_left(collector) < NEAR_MAX_SIZE));
    set_batch_budget(collector);
}

static void reopen_cpu(ebs_collector *collector, int cpu)
{
    const ebs_plan *plan = collector->plan;
    int64_t since_ns = ebs_hotplug_reopen(&collector->cpus[cpu].watch, &collector->counters, cpu);
    if (!since_ns)
        return;
    for (int kind = 0; kind < EBS_RING_KINDS; kind++) {
        ebs_cpu_ring *ring = collector->rings.by_cpu[kind][cpu];
        if (!ring || !ebs_plan_is_cpu_wide(plan, ring->kind))
            continue;
        ring->last_ns = since_ns;
        ebs_collector_add_gap(collector, ring, 0);
    }
    ebs_notice(plan->notices,
               "CPU %d went offline and came back; its %s are missing for at most %.1f s", cpu,
               plan->target == EBS_TARGET_MACHINE ? "records" : "switches",
               ebs_seconds(collector->time_ns - since_ns));
}

static void reopen_cpus(ebs_collector *collector)
{
    EBS_EACH_CPU(cpu, collector->plan->online)
        reopen_cpu(collector, cpu);
}

ebs_error *ebs_collector_start(ebs_collector *collector, int fd, bool sampling)
{
    g_autoptr(ebs_setup) setup = ebs_describe_run(collector->plan);
    reopen_cpus(collector);
    ebs_collector_drain(collector);
    setup->start_realtime_ns = ebs_clock_ns(CLOCK_REALTIME);
    collector->journal.epoch_ns = collector->time_ns = ebs_ring_now_ns();
    collector->next_flush_ns = collector->time_ns + FLUSH_EVERY_NS;
    if (sampling) {
        begin_window(collector);
        ebs_counters_set_sampling(&collector->counters, true);
    }
    EBS_TRY(ebs_journal_start(&collector->journal, fd, setup));
    set_batch_budget(collector);
    return NULL;
}

void ebs_collector_after_record(ebs_collector *collector)
{
    uint64_t max_samples = collector->plan->activity->max_samples;
    if (collector->stop_reason)
        return;
    if (max_samples && collector->samples >= max_samples)
        stop(collector, EBS_STOP_MAX_SAMPLES);
    else if (ebs_journal_pending(&collector->journal) >= collector->batch_budget)
        flush(collector);
}

void ebs_collector_drain(ebs_collector *collector)
{
    int64_t until_ns = ebs_ring_now_ns();
    ebs_rings_drain(&collector->rings, until_ns, ebs_collector_take_record, collector);
    if (!collector->stop_reason)
        collector->time_ns = MAX(collector->time_ns, until_ns);
}

void ebs_collector_set_sampling(ebs_collector *collector, bool sampling)
{
    if (sampling == collector->journal.recording)
        return;
    ebs_counters_set_sampling(&collector->counters, false);
    ebs_collector_drain(collector);
    if (sampling && !collector->stop_reason) {
        begin_window(collector);
        ebs_counters_set_sampling(&collector->counters, true);
    } else {
        end_window(collector);
    }
}

static int64_t idle_ns(void *collector)
{
    return ebs_collector_cpu_times(collector).idle_ns;
}

static int64_t step_ns(const ebs_collector *collector)
{
    const ebs_activity *activity = collector->plan->activity;
    if (ebs_counters_have_work(&collector->counters))
        return 0;
    if (collector->counters.repeat_switch ||
        (collector->journal.recording && activity->max_samples))
        return LIMITED_STEP_NS;
    return collector->journal.recording && collector->tuner.measures ? MEASURING_STEP_NS
                                                                     : IDLE_STEP_NS;
}

int64_t ebs_collector_step(ebs_collector *collector)
{
    ebs_collector_drain(collector);
    ebs_collector_rescan_tasks(collector);
    if (collector->stop_reason)
        return collector->time_ns;
    if (collector->journal.recording)
        ebs_tuner_update(&collector->tuner, collector->time_ns, collector->lost[EBS_SAMPLE_RING],
                         idle_ns, collector);
    /* Until its exec has been seen, the application must keep the events that start with it. */
    const ebs_task *root = ebs_tasks_find(&collector->tasks, collector->root_pid);
    if (!root || root->schedule.state != EBS_TASK_HELD) {
        g_autoptr(ebs_error) error = ebs_counters_serve(&collector->counters);
        if (error)
            ebs_notice(collector->plan->notices, "some threads are left out: %s", error->message);
    }
    if (collector->time_ns >= collector->next_flush_ns) {
        collector->next_flush_ns = collector->time_ns + FLUSH_EVERY_NS;
        reopen_cpus(collector);
        ebs_switching_settle(&collector->switching);
        ebs_counters_read(&collector->counters, false, &collector->usage);
        ebs_code_files_retire(&collector->files, collector->journal.retired);
        flush(collector);
    }
    return MIN(collector->next_flush_ns, collector->time_ns + step_ns(collector));
}

ebs_error *ebs_collector_finish(ebs_collector *collector, ebs_stop_reason reason,
                                const struct rusage *usage)
{
    /* Switches are followed a moment longer than samples, so that the window has no blind end. */
    ebs_counters_set_sampling(&collector->counters, false);
    ebs_collector_drain(collector);
    if (!collector->stop_reason)
        reopen_cpus(collector);
    ebs_counters_disable_all(&collector->counters);
    ebs_counters_read(&collector->counters, false, &collector->usage);
    ebs_collector_count_hidden_losses(collector);
    stop(collector, reason);
    ebs_collector_drain(collector);
    EBS_EACH_VALUE(ebs_task, task, collector->tasks.by_tid)
        ebs_tasks_store(&collector->tasks, task);

    ebs_totals totals;
    ebs_collector_sum(collector, &totals);
    totals.stop_reason = collector->stop_reason;
    ebs_collector_add_notices(collector, &totals, usage);
    ebs_tasks_clear(&collector->tasks);
    ebs_code_files_retire(&collector->files, collector->journal.retired);
    fail(collector, ebs_journal_flush(&collector->journal, &totals, true));
    return g_steal_pointer(&collector->error);
}

ebs_collector_status ebs_collector_get_status(const ebs_collector *collector)
{
    ebs_collector_status status = {
        .epoch_ns = collector->journal.epoch_ns,
        .sampling = collector->journal.recording,
        .stop_reason = collector->stop_reason,
        .samples = collector->samples,
        .size = collector->journal.size,
        .threads = g_hash_table_size(collector->tasks.by_tid),
        .filling_fd = collector->rings.filling_fd,
        .mappings_fd = collector->rings.mappings_fd,
    };
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        status.lost += collector->lost[kind];
    return status;
}

bool ebs_collector_follows_process(const ebs_collector *collector, pid_t pid)
{
    return g_hash_table_contains(collector->tasks.processes, GINT_TO_POINTER(pid));
}
