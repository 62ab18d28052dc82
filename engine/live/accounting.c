#include "engine/live/accounting.h"

#include <inttypes.h>
#include <math.h>

#include "base/each.h"
#include "base/multiplexing.h"
#include "base/units.h"
#include "pmu/advice.h"

#define DISAGREEMENT 0.1
#define NOTABLE_KERNEL_SHARE 0.02
#define NOTABLE_KERNEL_S 0.02
#define STOLEN_TIME_LAG_NS (5 * EBS_SECOND)

/* Of the masked CPUs, while sampling was on. */
static ebs_cpu_times cpu_times(const ebs_accounting *accounting)
{
    const ebs_plan *plan = accounting->feed->plan;
    ebs_cpu_times times = accounting->past_times;
    if (accounting->in_window) {
        ebs_cpu_times now = ebs_proc_cpu_times(plan->cpus);
        times.idle_ns += MAX(now.idle_ns - accounting->window_times.idle_ns, 0);
        times.stolen_ns += MAX(now.stolen_ns - accounting->window_times.stolen_ns, 0);
        if (now.online < accounting->window_times.online)
            ebs_notice(plan->notices, "a CPU of the mask went offline during the run");
    }
    return times;
}

void ebs_accounting_set_sampling(ebs_accounting *accounting, bool sampling)
{
    if (sampling == accounting->in_window)
        return;
    if (sampling)
        accounting->window_times = ebs_proc_cpu_times(accounting->feed->plan->cpus);
    else
        accounting->past_times = cpu_times(accounting);
    accounting->recent_times = accounting->past_times;
    accounting->recent_ns = accounting->feed->status->time_ns;
    accounting->in_window = sampling;
    accounting->had_window = true;
}

void ebs_accounting_read_counters(ebs_accounting *accounting, ebs_group_choice which)
{
    ebs_counters_read(accounting->feed->counters, which, &accounting->usage);
}

static uint64_t less(uint64_t value, uint64_t amount)
{
    return value > amount ? value - amount : 0;
}

static ebs_event_reading reading_of(const ebs_accounting *accounting, uint32_t id, int64_t idle_ns)
{
    const ebs_plan *plan = accounting->feed->plan;
    const ebs_event *event = ebs_plan_event(plan, id)->event;
    const ebs_event_usage *usage = &accounting->usage.events[id];
    uint64_t count = less(usage->count, accounting->feed->set_aside[id]);
    /* A clock on a whole CPU counts idle time too, which is neither sampled nor work. */
    if (event->kind == EBS_EVENT_CLOCK && plan->target == EBS_TARGET_MACHINE)
        count = less(count, (uint64_t)idle_ns);
    double fraction = event->kind == EBS_EVENT_HARDWARE
                          ? ebs_running_fraction(usage->running_ns, usage->busy_ns)
                          : 1;
    return (ebs_event_reading){count, fraction, usage->lost};
}

/* /proc/stat is slow to read. Idle time must match the counters, but stolen time may lag. */
static ebs_cpu_times recent_times(ebs_accounting *accounting)
{
    int64_t now_ns = accounting->feed->status->time_ns;
    if (!accounting->in_window || accounting->feed->plan->target == EBS_TARGET_MACHINE ||
        now_ns - accounting->recent_ns >= STOLEN_TIME_LAG_NS) {
        accounting->recent_times = cpu_times(accounting);
        accounting->recent_ns = now_ns;
    }
    return accounting->recent_times;
}

void ebs_accounting_give_readings(ebs_accounting *accounting)
{
    ebs_recorder *recorder = accounting->feed->recorder;
    ebs_cpu_times times = recent_times(accounting);
    ebs_recorder_stolen_time(recorder, (uint64_t)times.stolen_ns);
    for (uint32_t id = 0; id < accounting->feed->plan->events->len; id++) {
        ebs_event_reading reading = reading_of(accounting, id, times.idle_ns);
        ebs_recorder_reading(recorder, id, &reading);
    }
}

/* The counters run on between the record that met a limit and the moment that ebs reads it. The
 * kernel does not say whose samples each loss held, so the late ones are shared out. */
static void set_aside_late_losses(ebs_accounting *accounting)
{
    ebs_feed *feed = accounting->feed;
    ebs_totals totals;
    ebs_recorder_get_totals(feed->recorder, &totals);
    uint64_t all = accounting->usage.lost[EBS_SAMPLE_RING], late = less(all, totals.lost_samples);
    for (uint32_t id = 0; late && id < feed->plan->events->len; id++) {
        ebs_event_usage *usage = &accounting->usage.events[id];
        uint64_t own = (uint64_t)((double)usage->lost * ((double)late / (double)all));
        usage->lost -= own;
        feed->set_aside[id] += own * totals.events[id].sample_after;
    }
}

void ebs_accounting_count_hidden_losses(ebs_accounting *accounting)
{
    ebs_feed *feed = accounting->feed;
    if (feed->status->stop_reason) {
        set_aside_late_losses(accounting);
        return;
    }
    EBS_EACH(ebs_cpu_ring, ring, feed->rings->all) {
        uint64_t unreported =
            less(accounting->usage.lost[ring->kind], feed->status->lost[ring->kind]);
        if (!ebs_cpu_ring_may_hide_loss(ring))
            continue;
        /* The kernel gives one count for all rings of a kind, and none before Linux 6.0. */
        ebs_feed_loss(feed, ring, unreported);
        if (!accounting->usage.lost[ring->kind])
            ebs_notice(
                feed->plan->notices,
                "a buffer was full as the run ended, so more records may be lost than are counted");
    }
    /* Timers and some PMUs count a sample as lost though there was room, and write no record. */
    uint64_t dropped =
        less(accounting->usage.lost[EBS_SAMPLE_RING], feed->status->lost[EBS_SAMPLE_RING]);
    if (dropped)
        ebs_notice(feed->plan->notices,
                   "the kernel dropped %" PRIu64 " samples before they reached a buffer ('ebs "
                   "info' counts them as each event's lost ones); a lower rate may avoid this",
                   dropped);
}

static void notice_losses(const ebs_feed *feed)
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
        if (feed->status->lost[kind])
            ebs_notice(feed->plan->notices, "%" PRIu64 " %s", feed->status->lost[kind],
                       effects[kind]);
}

static const char *cause_of_shortfall(const ebs_feed *feed, const ebs_event *event,
                                      const ebs_event_totals *totals)
{
    double missing = (double)totals->counted - (double)totals->estimated,
           period = (double)totals->sample_after / totals->running_fraction;
    double threads =
        ebs_target_is_cpu_wide(feed->plan->target) ? 1 : (double)feed->counters->openings.added;
    double remainders = period * threads * MIN(hwloc_bitmap_weight(feed->plan->cpus), 2);
    if (missing < 0)
        return "the kernel gave samples more weight than it counted";
    if ((double)MAX(totals->lost, feed->status->lost[EBS_SAMPLE_RING]) * period > missing / 2)
        return "samples were lost";
    if (totals->throttles)
        return "the kernel throttled it";
    if (g_str_has_prefix(event->name, "sched:sched_wak") &&
        feed->plan->target != EBS_TARGET_MACHINE)
        return "the kernel also counts wake-ups of the target, but samples only those by it; "
               "--system-wide has both";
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

static void notice_event(const ebs_feed *feed, const ebs_event *event,
                         const ebs_event_totals *totals, bool ran)
{
    ebs_notices *notices = feed->plan->notices;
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
        if (ran && event->attr.type == PERF_TYPE_TRACEPOINT) /* as most of a wildcard's are */
            return;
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
                   cause_of_shortfall(feed, event, totals));
    }
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void ebs_accounting_add_notices(const ebs_accounting *accounting, const struct rusage *usage)
{
    const ebs_feed *feed = accounting->feed;
    const ebs_plan *plan = feed->plan;
    ebs_totals totals;
    ebs_recorder_get_totals(feed->recorder, &totals);
    notice_losses(feed);
    if (!accounting->had_window) {
        ebs_notice(plan->notices,
                   "sampling was never on: the activity ended during its delay or while paused");
        return;
    }
    bool kernel_hidden = false;
    for (uint32_t id = 0; id < plan->events->len; id++) {
        const ebs_event *event = ebs_plan_event(plan, id)->event;
        notice_event(feed, event, &totals.events[id], accounting->usage.events[id].busy_ns > 0);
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
