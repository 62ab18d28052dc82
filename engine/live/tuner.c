#include "engine/live/tuner.h"

#include <inttypes.h>

#include "base/units.h"
#include "engine/live/clones.h"
#include "engine/live/ring_sizes.h"
#include "engine/procfs.h"

#define SHORTEST_REST_NS (40 * EBS_MS)
#define LONGEST_REST_NS (240 * EBS_MS)
#define LIMIT_CHECK_NS (250 * EBS_MS)
#define CLONES_CHECK_NS (250 * EBS_MS)
#define STRAIN_MEMORY_NS EBS_SECOND
#define LOWERING_PAUSE_NS (20 * EBS_MS)
#define CALM_NS (2 * EBS_SECOND)
#define FLOOD_SECONDS 0.4 /* this much of the target at once brings the next measure forward */

enum {
    REST_PER_MEASURE = 50,
    CALM_PER_REST = 32,
    SAMPLES_PER_REST = 20,
    BURST_SECONDS = 10, /* this much of the target may come at once, and all be recorded */
    CUT_ONE_IN = 500,   /* more cut stacks than this make the copy grow */
    SAMPLES_TO_SHRINK = 3000,
    HEADROOM = 2,
    COPY_STEP = 4 * 1024,
    SMALLEST_AUTO_COPY = 16 * 1024,
};

void ebs_tuner_init(ebs_tuner *tuner, ebs_counters *counters, ebs_rings *rings)
{
    const ebs_plan *plan = counters->plan;
    *tuner = (ebs_tuner){
        .counters = counters,
        .rings = rings,
        .events = g_new0(ebs_tuned_event, plan->events->len),
        .last_change_ns = ebs_ring_now_ns(),
        .ceiling = rings->most_copy,
    };
    for (uint32_t id = 0; id < plan->events->len; id++) {
        const ebs_planned_event *planned = ebs_plan_event(plan, id);
        if (!ebs_is_measured(planned))
            continue;
        tuner->events[id] = (ebs_tuned_event){
            .calibrator = {.target = plan->rate,
                           .lowest = planned->event->lowest_period,
                           .step = planned->event->period_step},
            .takes_every_hit = planned->period == 1,
            .allowance = {.burst = BURST_SECONDS * plan->rate,
                          .per_second = plan->rate * hwloc_bitmap_weight(planned->cpus),
                          .time_ns = ebs_ring_now_ns()},
        };
        tuner->measures = true;
    }
}

void ebs_tuner_clear(ebs_tuner *tuner)
{
    g_free(tuner->events);
}

/* An interrupt that copies a large stack is slow, and the kernel answers slow interrupts by
 * lowering its limit on the sample rate, for the whole machine and for good. */
static void follow_rate_limit(ebs_tuner *tuner, int64_t now_ns)
{
    if (now_ns < tuner->next_limit_check_ns)
        return;
    tuner->next_limit_check_ns = now_ns + LIMIT_CHECK_NS;
    const ebs_plan *plan = tuner->counters->plan;
    double most = ebs_plan_highest_rate(plan);
    for (uint32_t id = 0; id < plan->events->len; id++) {
        if (tuner->events[id].calibrator.target <= most)
            continue;
        tuner->events[id].calibrator.target = most;
        ebs_notice(plan->notices, "the kernel lowered kernel.perf_event_max_sample_rate during the "
                                  "run, since samples took long, so the rate was lowered too; "
                                  "--stacks fp makes them quicker");
    }
}

static void measure(ebs_tuner *tuner)
{
    const ebs_plan *plan = tuner->counters->plan;
    ebs_usage usage;
    ebs_counters_read(tuner->counters, EBS_MEASURED_GROUPS, &usage);
    int64_t now_ns = ebs_ring_now_ns();
    const ebs_cpuset *timed = NULL;
    ebs_cpu_times times = {0};
    for (uint32_t id = 0; id < plan->events->len; id++) {
        ebs_tuned_event *tuned = &tuner->events[id];
        const ebs_planned_event *planned = ebs_plan_event(plan, id);
        if (tuned->takes_every_hit)
            tuned->takes_every_hit =
                ebs_allowance_covers(&tuned->allowance, usage.events[id].count, now_ns);
        if (tuned->calibrator.target <= 0)
            continue;
        ebs_rate_measurement tally = {usage.events[id].count, (int64_t)usage.events[id].busy_ns};
        if (plan->target == EBS_TARGET_MACHINE) {
            if (!timed || !hwloc_bitmap_isequal(timed, planned->cpus))
                times = ebs_proc_cpu_times(timed = planned->cpus);
            tally = ebs_busy_meter_add(
                &tuned->meter,
                (ebs_cpu_reading){now_ns, tally.count, tally.busy_ns, times.idle_ns, times.online});
        }
        if (ebs_calibrator_update(&tuned->calibrator, tally))
            tuner->last_change_ns = now_ns;
    }
}

static bool has_value(const ebs_tuned_event *tuned)
{
    return tuned->calibrator.period && !tuned->takes_every_hit;
}

static bool wants_other_periods(const ebs_tuner *tuner)
{
    for (uint32_t id = 0; id < tuner->counters->plan->events->len; id++)
        if (has_value(&tuner->events[id]) &&
            tuner->events[id].calibrator.period != tuner->counters->wanted.periods[id])
            return true;
    return false;
}

/* A new value needs a new generation. Where that would slow the application's switches, the first
 * generation serves instead: in frequency mode the kernel itself keeps the rate. */
static void set_periods(ebs_tuner *tuner, int64_t now_ns)
{
    const ebs_plan *plan = tuner->counters->plan;
    ebs_tuning *wanted = &tuner->counters->wanted;
    bool keeps_clones =
        ebs_target_has_clones(plan->target) && ebs_clones_are_needed(&tuner->counters->openings);
    if (keeps_clones) {
        tuner->next_clones_check_ns = now_ns + CLONES_CHECK_NS;
        wanted->copy = MAX(wanted->copy, MIN(tuner->rings->first_copy, tuner->ceiling));
    }
    for (uint32_t id = 0; id < plan->events->len; id++)
        if (has_value(&tuner->events[id]))
            wanted->periods[id] = keeps_clones ? 0 : tuner->events[id].calibrator.period;
}

static void notice_rare_events(const ebs_tuner *tuner)
{
    const ebs_plan *plan = tuner->counters->plan;
    for (uint32_t id = 0; id < plan->events->len; id++) {
        const ebs_calibrator *calibrator = &tuner->events[id].calibrator;
        const ebs_planned_event *planned = ebs_plan_event(plan, id);
        if (calibrator->too_rare && tuner->counters->wanted.periods[id] && !planned->period)
            ebs_notice(plan->notices,
                       "%s was too rare, for some or all of the run, to give %.0f samples a "
                       "second; it then had its lowest safe value, %" PRIu64,
                       planned->event->name, plan->rate, calibrator->lowest);
    }
}

static void set_copy(ebs_tuner *tuner, size_t copy)
{
    tuner->counters->wanted.copy = copy;
    tuner->demand = (ebs_stack_demand){0};
}

static size_t larger_copy(size_t copy)
{
    return MAX(2 * copy, EBS_SMALLEST_COPY);
}

/* One full ring may be a hiccup of the machine; a loss, or a second full ring soon after, is not.
 */
static void heed_strain(ebs_tuner *tuner, int64_t now_ns, bool lost)
{
    size_t copy = tuner->counters->wanted.copy;
    bool strained = lost || tuner->rings->nearly_full;
    tuner->rings->nearly_full = false;
    if (strained && (lost || now_ns - tuner->last_strain_ns < STRAIN_MEMORY_NS) &&
        copy > EBS_SMALLEST_COPY && now_ns - tuner->last_lowering_ns > LOWERING_PAUSE_NS) {
        tuner->ceiling = ebs_smaller_copy(copy);
        tuner->last_lowering_ns = now_ns;
        set_copy(tuner, tuner->ceiling);
        ebs_notice(tuner->counters->plan->notices,
                   "the collector fell behind, and for a time copied less stack so as to keep "
                   "samples: deep stacks may be cut short; a lower rate avoids this");
    }
    if (strained) {
        tuner->last_strain_ns = now_ns;
    } else if (tuner->ceiling < tuner->rings->most_copy &&
               now_ns - MAX(tuner->last_strain_ns, tuner->last_lowering_ns) > CALM_NS) {
        tuner->ceiling = MIN(larger_copy(tuner->ceiling), tuner->rings->most_copy);
        tuner->last_lowering_ns = now_ns;
    }
}

/* A smaller copy saves less than clones do. Threads that ebs attached to never are clones. */
static bool shrinking_pays(const ebs_counters *counters)
{
    ebs_target_kind target = counters->plan->target;
    if (target == EBS_TARGET_APPLICATION)
        return !ebs_clones_may_be_needed(&counters->openings);
    return !ebs_target_has_clones(target) || !ebs_clones_are_needed(&counters->openings);
}

static void heed_demand(ebs_tuner *tuner)
{
    ebs_stack_demand recent = ebs_recorder_take_stack_demand(tuner->counters->recorder),
                     *demand = &tuner->demand;
    demand->samples += recent.samples;
    demand->cut += recent.cut;
    demand->most_used = MAX(demand->most_used, recent.most_used);
    size_t copy = tuner->counters->wanted.copy,
           enough = MAX(HEADROOM * demand->most_used / COPY_STEP * COPY_STEP, SMALLEST_AUTO_COPY);
    bool automatic = tuner->counters->plan->stacks == EBS_STACKS_AUTO;
    if (copy < tuner->ceiling && (!automatic || demand->cut * CUT_ONE_IN > demand->samples))
        set_copy(tuner, tuner->ceiling);
    else if (demand->samples >= SAMPLES_TO_SHRINK)
        set_copy(tuner, automatic && !demand->cut && enough <= ebs_smaller_copy(copy) &&
                                shrinking_pays(tuner->counters)
                            ? enough
                            : copy);
}

/* Each measure wakes the collector and interrupts the application, so they grow rarer while no
 * value changes, and at a low rate. A flood does not wait for the next. */
static int64_t rest_ns(const ebs_tuner *tuner, int64_t now_ns)
{
    int64_t for_rate_ns = (int64_t)(SAMPLES_PER_REST * EBS_SECOND / tuner->counters->plan->rate),
            for_calm_ns = (now_ns - tuner->last_change_ns) / CALM_PER_REST;
    return CLAMP(MAX(for_rate_ns, for_calm_ns), SHORTEST_REST_NS, LONGEST_REST_NS);
}

void ebs_tuner_update(ebs_tuner *tuner)
{
    const ebs_plan *plan = tuner->counters->plan;
    const ebs_recorder_status *status = ebs_recorder_get_status(tuner->counters->recorder);
    int64_t now_ns = status->time_ns;
    bool lost = status->lost[EBS_LOST_SAMPLES] > tuner->lost_samples;
    tuner->lost_samples = status->lost[EBS_LOST_SAMPLES];
    size_t copy = tuner->counters->wanted.copy;
    if (tuner->rings->most_copy) {
        heed_strain(tuner, now_ns, lost);
        heed_demand(tuner);
    }
    if (tuner->measures && tuner->counters->wanted.copy > copy)
        set_periods(tuner, now_ns);
    double flood = FLOOD_SECONDS * plan->rate * hwloc_bitmap_weight(plan->cpus) * plan->events->len;
    if (!tuner->measures || (now_ns < tuner->next_measure_ns && !lost &&
                             (double)(status->samples - tuner->samples_at_measure) < flood))
        return;
    int64_t started_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    follow_rate_limit(tuner, now_ns);
    measure(tuner);
    if (now_ns >= tuner->next_clones_check_ns && wants_other_periods(tuner))
        set_periods(tuner, now_ns);
    notice_rare_events(tuner);
    tuner->samples_at_measure = status->samples;
    tuner->next_measure_ns =
        now_ns + MAX(rest_ns(tuner, now_ns),
                     REST_PER_MEASURE * (ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns));
}
