#include "engine/live/collector.h"

#include "base/units.h"
#include "engine/live/accounting.h"
#include "engine/live/blocked_tasks.h"
#include "engine/live/discovery.h"
#include "engine/live/hotplug.h"
#include "engine/live/this_machine.h"
#include "engine/live/tuner.h"
#include "engine/plan/description.h"

#define FLUSH_EVERY_NS (900 * EBS_MS)
#define SHORTEST_IDLE_STEP_NS (250 * EBS_MS)
#define REGIONS_STEP_NS (5 * EBS_MS)  /* a program's rings of marks wake nobody */
#define LIMITED_STEP_NS (10 * EBS_MS) /* so that a limit is noticed soon */

enum {
    LOW_RATE = 400, /* samples a second, on all CPUs */
    SAMPLES_PER_IDLE_STEP = 100,
    RESERVED_DESCRIPTORS = 128,
    DESCRIPTOR_SHARE_FOR_BINARIES = 8
};

struct ebs_collector {
    const ebs_plan *plan;
    ebs_setup *setup;
    ebs_runtimes *runtimes; /* or NULL */
    ebs_recorder *recorder;
    const ebs_recorder_status *status;
    ebs_rings rings;
    ebs_counters counters;
    ebs_feed feed;
    ebs_discovery discovery;
    ebs_accounting accounting;
    ebs_tuner tuner;
    ebs_cpu_watch *watches; /* by CPU */
    bool has_regions_to_read;
    int64_t next_flush_ns;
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

static ebs_collector *collector_new(const ebs_plan *plan, const ebs_target *target)
{
    ebs_collector *collector = g_new0(ebs_collector, 1);
    collector->plan = plan;
    collector->setup = ebs_describe_run(plan);
    collector->discovery = (ebs_discovery){.feed = &collector->feed, .target = target};
    collector->accounting.feed = &collector->feed;
    collector->watches = g_new0(ebs_cpu_watch, (size_t)hwloc_bitmap_last(plan->online) + 1);
    if (plan->activity->runtimes && plan->stacks != EBS_STACKS_NONE &&
        plan->stacks != EBS_STACKS_FP)
        collector->runtimes =
            ebs_runtimes_new(process_vm_readv, plan->activity->interpreter_frames, plan->notices);
    collector->recorder = ebs_recorder_new(&(ebs_recorder_options){
        .setup = collector->setup,
        .machine = &ebs_this_machine,
        .notices = plan->notices,
        .runtimes = collector->runtimes,
        .observer = ebs_discovery_observer(&collector->discovery),
        .descendants_only = plan->cpu_wide_births || ebs_target_has_outsiders(plan->target),
        .cgroup = plan->activity->cgroup ? plan->criteria->cgroup->path : NULL,
        .small_segments = plan->rate * hwloc_bitmap_weight(plan->online) <= LOW_RATE,
        .max_samples = plan->activity->max_samples,
        .max_size = plan->activity->keep_ns ? 0 : plan->activity->max_size,
    });
    collector->status = ebs_recorder_get_status(collector->recorder);
    return collector;
}

ebs_error *ebs_collector_new(const ebs_plan *plan, const ebs_target *target, bool sampling,
                             ebs_collector **out)
{
    g_autoptr(ebs_collector) collector = collector_new(plan, target);
    bool launched = plan->target == EBS_TARGET_APPLICATION;
    size_t descriptors = raise_descriptor_limit();
    EBS_TRY(ebs_rings_open(&collector->rings, plan));
    descriptors -= MIN(descriptors, collector->rings.all->len + RESERVED_DESCRIPTORS);
    ebs_counters_init(&collector->counters, plan, &collector->rings, collector->recorder,
                      descriptors);
    ebs_feed_init(&collector->feed, &collector->rings, &collector->counters,
                  launched ? target->application : 0);
    ebs_tuner_init(&collector->tuner, &collector->counters, &collector->rings);
    EBS_TRY(ebs_counters_open_cpu_wide(&collector->counters));
    EBS_TRY(launched ? ebs_discovery_hold(&collector->discovery, sampling)
                     : ebs_discovery_attach(&collector->discovery));
    if (plan->blocked_stacks)
        ebs_describe_blocked_tasks(&collector->feed);
    collector->feed.regions = ebs_regions_new(target, collector->recorder, plan->notices);
    *out = g_steal_pointer(&collector);
    return NULL;
}

void ebs_collector_free(ebs_collector *collector)
{
    if (!collector)
        return;
    ebs_discovery_clear(&collector->discovery);
    ebs_counters_clear(&collector->counters);
    ebs_rings_close(&collector->rings);
    ebs_tuner_clear(&collector->tuner);
    ebs_regions_free(collector->feed.regions);
    ebs_feed_clear(&collector->feed);
    ebs_recorder_free(collector->recorder);
    ebs_runtimes_free(collector->runtimes);
    ebs_setup_free(collector->setup);
    g_free(collector->watches);
    g_free(collector);
}

/* Turns the events on or off to match the recorder, which may have stopped itself. */
static void follow_recorder(ebs_collector *collector)
{
    ebs_accounting_set_sampling(&collector->accounting, collector->status->sampling);
    ebs_counters_set_sampling(&collector->counters, collector->status->sampling);
}

static void update_regions(ebs_collector *collector)
{
    collector->has_regions_to_read = ebs_regions_update(collector->feed.regions);
}

static void reopen_cpu(ebs_collector *collector, int cpu)
{
    const ebs_plan *plan = collector->plan;
    int64_t since_ns = ebs_hotplug_reopen(&collector->watches[cpu], &collector->counters, cpu);
    if (!since_ns)
        return;
    for (int kind = 0; kind < EBS_RING_KINDS; kind++) {
        ebs_cpu_ring *ring = collector->rings.by_cpu[kind][cpu];
        if (!ring || !ebs_plan_is_cpu_wide(plan, ring->kind))
            continue;
        ring->last_ns = since_ns;
        ebs_feed_loss(&collector->feed, ring, 0);
    }
    ebs_notice(plan->notices,
               "CPU %d went offline and came back; its %s are missing for at most %.1f s", cpu,
               ebs_target_is_cpu_wide(plan->target) ? "records" : "switches",
               ebs_seconds(collector->status->time_ns - since_ns));
}

static void reopen_cpus(ebs_collector *collector)
{
    EBS_EACH_CPU(cpu, collector->plan->online)
        reopen_cpu(collector, cpu);
}

ebs_error *ebs_collector_start(ebs_collector *collector, int fd, bool sampling)
{
    reopen_cpus(collector);
    /* The run starts where the draining ended, or the switches in between would all fall on time 0.
     * The first drain may have much to read, so only a second one ends close to now. */
    ebs_feed_drain(&collector->feed);
    ebs_feed_drain(&collector->feed);
    int64_t epoch_ns = collector->status->time_ns;
    collector->setup->start_realtime_ns =
        ebs_clock_ns(CLOCK_REALTIME) - (ebs_ring_now_ns() - epoch_ns);
    collector->setup->start_clock_ns = epoch_ns;
    collector->next_flush_ns = epoch_ns + FLUSH_EVERY_NS;
    /* The events start first, so that writing the file's header leaves no hole in the window. */
    ebs_accounting_set_sampling(&collector->accounting, sampling);
    ebs_counters_set_sampling(&collector->counters, sampling);
    EBS_TRY(ebs_recorder_start(collector->recorder, fd, epoch_ns));
    ebs_recorder_set_sampling(collector->recorder, sampling);
    ebs_accounting_give_readings(&collector->accounting);
    follow_recorder(collector);
    update_regions(collector);
    return NULL;
}

void ebs_collector_set_sampling(ebs_collector *collector, bool sampling)
{
    if (sampling == collector->status->sampling)
        return;
    ebs_counters_set_sampling(&collector->counters, false);
    ebs_feed_drain(&collector->feed);
    ebs_recorder_set_sampling(collector->recorder, sampling);
    follow_recorder(collector);
    update_regions(collector);
}

void ebs_collector_set_phase(ebs_collector *collector, const char *name)
{
    ebs_feed_drain(&collector->feed);
    ebs_regions_set_phase(collector->feed.regions, name);
}

ebs_recorder *ebs_collector_recorder(const ebs_collector *collector)
{
    return collector->recorder;
}

void ebs_collector_flush_soon(ebs_collector *collector)
{
    collector->next_flush_ns = 0;
}

static int64_t step_ns(const ebs_collector *collector)
{
    bool sampling = collector->status->sampling;
    if (ebs_counters_have_work(&collector->counters))
        return 0;
    if (collector->has_regions_to_read)
        return REGIONS_STEP_NS;
    if (collector->counters.repeat_switch || (sampling && collector->plan->activity->max_samples))
        return LIMITED_STEP_NS;
    /* At a low rate, waking up would cost more than the few samples that wait. */
    int64_t idle_ns = MAX((int64_t)(SAMPLES_PER_IDLE_STEP * EBS_SECOND / collector->plan->rate),
                          SHORTEST_IDLE_STEP_NS);
    if (sampling && collector->tuner.measures)
        return CLAMP(collector->tuner.next_measure_ns - collector->status->time_ns, EBS_MS,
                     idle_ns);
    return idle_ns;
}

/* Returns when the runtimes want the rings to be read again. */
static int64_t serve_runtimes(ebs_collector *collector)
{
    if (!collector->runtimes || !collector->status->sampling)
        return INT64_MAX;
    ebs_recorder_name_threads(collector->recorder);
    collector->counters.wanted.bpf_program = MAX(ebs_runtimes_bpf_program(collector->runtimes), 0);
    return ebs_runtimes_next_read_ns(collector->runtimes, collector->status->time_ns);
}

int64_t ebs_collector_step(ebs_collector *collector)
{
    const ebs_recorder_status *status = collector->status;
    ebs_feed_drain(&collector->feed);
    update_regions(collector);
    ebs_discovery_update(&collector->discovery);
    follow_recorder(collector);
    if (status->stop_reason)
        return status->time_ns;
    if (status->sampling)
        ebs_tuner_update(&collector->tuner);
    int64_t next_read_ns = serve_runtimes(collector);
    /* Until its exec has been seen, the application must keep the events that start with it. */
    if (!collector->feed.held) {
        g_autoptr(ebs_error) error = ebs_counters_serve(&collector->counters);
        if (error)
            ebs_notice(collector->plan->notices, "some threads are left out: %s", error->message);
    }
    if (status->time_ns >= collector->next_flush_ns) {
        collector->next_flush_ns = status->time_ns + FLUSH_EVERY_NS;
        reopen_cpus(collector);
        ebs_accounting_read_counters(&collector->accounting, EBS_SAMPLED_GROUPS);
        ebs_accounting_give_readings(&collector->accounting);
        ebs_recorder_flush(collector->recorder);
        follow_recorder(collector);
    }
    next_read_ns = MIN(next_read_ns, ebs_discovery_next_update_ns(&collector->discovery));
    return MIN(MIN(collector->next_flush_ns, next_read_ns), status->time_ns + step_ns(collector));
}

ebs_error *ebs_collector_finish(ebs_collector *collector, ebs_stop_reason reason,
                                const struct rusage *usage)
{
    ebs_accounting *accounting = &collector->accounting;
    /* Switches are followed a moment longer than samples, so that the window has no blind end. */
    ebs_counters_set_sampling(&collector->counters, false);
    ebs_feed_drain(&collector->feed);
    ebs_regions_finish(collector->feed.regions);
    if (!collector->status->stop_reason)
        reopen_cpus(collector);
    ebs_counters_disable_all(&collector->counters);
    ebs_accounting_read_counters(accounting, EBS_ALL_GROUPS);
    ebs_accounting_count_hidden_losses(accounting);
    ebs_recorder_stop(collector->recorder, reason);
    follow_recorder(collector);
    /* What comes now is only set aside, so that it does not count as unsampled. */
    ebs_feed_drain(&collector->feed);
    ebs_accounting_give_readings(accounting);
    ebs_accounting_add_notices(accounting, usage);
    if (collector->discovery.newcomers)
        ebs_newcomers_add_notice(collector->discovery.newcomers);
    if (collector->runtimes)
        ebs_runtimes_add_notices(collector->runtimes);
    return ebs_recorder_finish(collector->recorder);
}

ebs_collector_status ebs_collector_get_status(const ebs_collector *collector)
{
    const ebs_recorder_status *recorded = collector->status;
    ebs_collector_status status = {
        .epoch_ns = recorded->epoch_ns,
        .sampling = recorded->sampling,
        .stop_reason = recorded->stop_reason,
        .samples = recorded->samples,
        .size = recorded->size,
        .threads = ebs_openings_count(&collector->counters.openings),
        .filling_fd = collector->rings.filling_fd,
        .regions_fd = ebs_regions_fd(collector->feed.regions),
        .mappings_fd = collector->rings.mappings_fd,
    };
    for (int kind = 0; kind < EBS_GAP_KINDS; kind++)
        status.lost += recorded->lost[kind];
    return status;
}
