/* The collector's sums, and the notices that they call for. */
#include <inttypes.h>
#include <math.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/collector.h"
#include "pmu/advice.h"

#define NOT_MULTIPLEXED                                                                            \
    0.99 /* an event and its reference do not start at quite the same moment                       \
          */
#define DISAGREEMENT 0.1
#define NOTABLE_KERNEL_SHARE 0.02
#define NOTABLE_KERNEL_S 0.02

ebs_cpu_times ebs_collector_cpu_times(const ebs_collector *collector)
{
    ebs_cpu_times times = collector->past_times;
    if (collector->journal.recording) {
        ebs_cpu_times now = ebs_proc_cpu_times(collector->plan->cpus);
        times.idle_ns += MAX(now.idle_ns - collector->window_times.idle_ns, 0);
        times.stolen_ns += MAX(now.stolen_ns - collector->window_times.stolen_ns, 0);
        if (now.online < collector->window_times.online)
            ebs_notice(collector->plan->notices, "a CPU of the mask went offline during the run");
    }
    return times;
}

static uint64_t less(uint64_t value, uint64_t amount)
{
    return value > amount ? value - amount : 0;
}

static ebs_event_totals sum_event(const ebs_collector *collector, uint32_t id, int64_t idle_ns)
{
    const ebs_event *event = ebs_plan_event(collector->plan, id)->event;
    const ebs_event_usage *usage = &collector->usage.events[id];
    const ebs_event_state *state = &collector->events[id];
    uint64_t count = less(usage->count, state->set_aside), period = collector->counters.periods[id];
    /* A clock on a whole CPU counts idle time too, which is neither sampled nor work. */
    if (event->kind == EBS_EVENT_CLOCK && collector->plan->target == EBS_TARGET_MACHINE)
        count = less(count, (uint64_t)idle_ns);
    double fraction = event->kind == EBS_EVENT_HARDWARE && usage->busy_ns
                          ? (double)usage->running_ns / (double)usage->busy_ns
                          : 1;
    if (fraction > NOT_MULTIPLEXED)
        fraction = 1;
    return (ebs_event_totals){
        .samples = state->samples,
        .estimated = fraction > 0 ? (uint64_t)((double)state->weight / fraction) : state->weight,
        .counted = fraction > 0 && fraction < 1 ? (uint64_t)((double)count / fraction) : count,
        .lost = usage->lost,
        .throttles = state->throttles,
        .throttled_ns = state->throttled_ns,
        .sample_after = period || !state->samples ? period : state->weight / state->samples,
        .running_fraction = fraction,
    };
}

void ebs_collector_sum(const ebs_collector *collector, ebs_totals *totals)
{
    ebs_cpu_times times = ebs_collector_cpu_times(collector);
    *totals = (ebs_totals){
        .time_ns = ebs_journal_time(&collector->journal, collector->time_ns + EBS_TICK),
        .lost_samples = collector->lost[EBS_SAMPLE_RING],
        .stolen_ns = (uint64_t)times.stolen_ns,
    };
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        totals->lost += collector->lost[kind];
    for (uint32_t id = 0; id < collector->plan->events->len; id++)
        totals->events[id] = sum_event(collector, id, times.idle_ns);
}

/* The counters run on between the record that met a limit and the moment that ebs reads it. The
 * kernel does not say whose samples each loss held, so the late ones are shared out. */
static void set_aside_late_losses(ebs_collector *collector)
{
    uint64_t all = collector->usage.lost[EBS_SAMPLE_RING],
             late = less(all, collector->lost[EBS_SAMPLE_RING]);
    for (uint32_t id = 0; late && id < collector->plan->events->len; id++) {
        ebs_event_usage *usage = &collector->usage.events[id];
        uint64_t own = (uint64_t)((double)usage->lost * ((double)late / (double)all));
        usage->lost -= own;
        collector->events[id].set_aside += own * sum_event(collector, id, 0).sample_after;
    }
}

void ebs_collector_count_hidden_losses(ebs_collector *collector)
{
    if (collector->stop_reason) {
        set_aside_late_losses(collector);
        return;
    }
    EBS_EACH(ebs_cpu_ring, ring, collector->rings.all) {
        uint64_t unreported = less(collector->usage.lost[ring->kind], collector->lost[ring->kind]);
        if (!ebs_cpu_ring_may_hide_loss(ring))
            continue;
        /* The kernel gives one count for all rings of a kind, and none before Linux 6.0. */
        ebs_collector_add_gap(collector, ring, unreported);
        if (!collector->usage.lost[ring->kind])
            ebs_notice(
                collector->plan->notices,
                "a buffer was full as the run ended, so more records may be lost than are counted");
    }
    /* Timers and some PMUs count a sample as lost though there was room, and write no record. */
    uint64_t dropped =
        less(collector->usage.lost[EBS_SAMPLE_RING], collector->lost[EBS_SAMPLE_RING]);
    if (dropped)
        ebs_notice(collector->plan->notices,
                   "the kernel dropped %" PRIu64 " samples before they reached a buffer ('ebs "
                   "info' counts them as each event's lost ones); a lower rate may avoid this",
                   dropped);
}

static void notice_losses(const ebs_collector *collector)
{
    static const char *const effects[] = {
        [EBS_SAMPLE_RING] =
            "samples were lost because ebs could not keep up; try a lower rate, or --stacks fp",
        [EBS_SWITCH_RING] = "records of switches and wake-ups were lost, and those spans are "
                            "marked unknown; try --no-wakers or --no-switches",
        [EBS_MAPPING_RING] = "records of mappings, births and exits were lost, so some threads "
                             "and addresses may have no name",
    };
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        if (collector->lost[kind])
            ebs_notice(collector->plan->notices, "%" PRIu64 " %s", collector->lost[kind],
                       effects[kind]);
}

static const char *cause_of_shortfall(const ebs_collector *collector, const ebs_event *event,
                                      const ebs_event_totals *totals)
{
    double missing = (double)totals->counted - (double)totals->estimated,
           period = (double)totals->sample_after / totals->running_fraction;
    double threads =
        collector->plan->target == EBS_TARGET_MACHINE ? 1 : (double)collector->tasks.followed;
    double remainders = period * threads * MIN(hwloc_bitmap_weight(collector->plan->cpus), 2);
    if (missing < 0)
        return "the kernel gave samples more weight than it counted";
    if ((double)MAX(totals->lost, collector->lost[EBS_SAMPLE_RING]) * period > missing / 2)
        return "samples were lost";
    if (totals->throttles)
        return "the kernel throttled it";
    if (remainders > missing / 2 && threads <= 4)
        return "the run was too short for its sample-after value";
    if (event->kind == EBS_EVENT_CLOCK && event->attr.exclude_kernel)
        return remainders > missing / 2 ? "time in the kernel is not sampled, nor is the end of "
                                          "each short thread or process"
                                        : "time in the kernel is counted but not sampled";
    if (remainders > missing / 2)
        return "each short thread or process ends before its next sample is due; a higher rate, or "
               "--system-wide, covers more";
    if (event->kind == EBS_EVENT_CLOCK && event->attr.exclude_user)
        return "time in user code is counted but not sampled";
    if (event->kind == EBS_EVENT_CLOCK)
        return "timer interrupts came late, as they do on a busy hypervisor or at a very high rate";
    return event->kind == EBS_EVENT_HARDWARE
               ? "the PMU raised fewer interrupts than were due, as virtual ones can"
               : "the cause is not known";
}

static void notice_event(const ebs_collector *collector, const ebs_event *event,
                         const ebs_event_totals *totals, bool ran)
{
    ebs_notices *notices = collector->plan->notices;
    if (totals->running_fraction < 1) {
        g_autofree char *advice = ebs_advice_for_multiplexing();
        if (totals->running_fraction > 0)
            ebs_notice(notices,
                       "events took turns on the counters, and their weights are scaled up ('ebs "
                       "info' gives each one's share of the time): %s",
                       advice);
        else
            ebs_notice(notices, "%s never counted, since it never had a counter: %s", event->name,
                       advice);
    }
    if (totals->throttles) {
        g_autofree char *advice = ebs_advice_for_sample_rate();
        ebs_notice(notices, "%s was throttled %" PRIu64 " times, for %.3f s with no samples: %s",
                   event->name, totals->throttles, ebs_seconds((int64_t)totals->throttled_ns),
                   advice);
    }
    if (!totals->counted && !totals->samples && totals->running_fraction > 0) {
        g_autofree char *doubt = ebs_event_doubt(event);
        ebs_notice(notices, "%s never counted: %s", event->name,
                   !ran    ? "nothing ran on the masked CPUs while sampling was on"
                   : doubt ? doubt
                   : event->kind == EBS_EVENT_HARDWARE
                       ? "it did not happen, or this PMU accepts it without counting it"
                       : "it did not happen");
    } else if (fabs((double)totals->estimated - (double)totals->counted) >
               DISAGREEMENT * (double)totals->counted) {
        ebs_notice(notices,
                   "the samples and the counter of %s disagree: the weights are %.0f%% of the "
                   "count, because %s",
                   event->name, 100 * (double)totals->estimated / (double)MAX(totals->counted, 1),
                   cause_of_shortfall(collector, event, totals));
    }
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void ebs_collector_add_notices(const ebs_collector *collector, const ebs_totals *totals,
                               const struct rusage *usage)
{
    const ebs_plan *plan = collector->plan;
    notice_losses(collector);
    if (!collector->journal.window_start_ns) {
        ebs_notice(plan->notices,
                   "sampling was never on: the activity ended during its delay or while paused");
        return;
    }
    bool kernel_hidden = false;
    for (uint32_t id = 0; id < plan->events->len; id++) {
        const ebs_event *event = ebs_plan_event(plan, id)->event;
        notice_event(collector, event, &totals->events[id],
                     collector->usage.events[id].busy_ns > 0);
        kernel_hidden |= event->kernel_hidden;
    }
    double kernel_s = usage ? seconds_of(usage->ru_stime) : 0,
           all_s = usage ? kernel_s + seconds_of(usage->ru_utime) : 0;
    if (kernel_hidden && kernel_s >= MAX(NOTABLE_KERNEL_SHARE * all_s, NOTABLE_KERNEL_S))
        ebs_notice(plan->notices,
                   "the application spent %.2f s of its %.2f s of CPU time in the kernel, which no "
                   "sample covers",
                   kernel_s, all_s);
}
