#include "engine/run/count.h"

#include <math.h>

#include "activity/rewrite.h"
#include "base/each.h"
#include "base/units.h"
#include "calib/period.h"

#define LONGEST_UNBOUNDED_NS (10 * EBS_SECOND)
#define SHORTEST_RELIABLE_S 0.05
/* How far the rate may be from its target: for the sake of a prime, and at all. */
#define PRIME_TOLERANCE 0.1
#define RATE_TOLERANCE 0.2

typedef struct {
    ebs_counted *result;
    const ebs_planned_event *planned; /* its first; a hybrid CPU has one for each type of core */
    double this_run;
    double lowest, highest;
} tally;

static bool fits_in_pass(const ebs_plan *plan, const GPtrArray *pass, const ebs_event *event)
{
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    for (guint i = 0; i < pass->len; i++) {
        ebs_event *other = ((ebs_planned_event *)pass->pdata[i])->event;
        if (other->kind == EBS_EVENT_HARDWARE && g_strcmp0(other->cpus, event->cpus) == 0)
            g_ptr_array_add(rivals, other);
    }
    if (event->kind != EBS_EVENT_HARDWARE || rivals->len == 0)
        return true;
    g_ptr_array_add(rivals, (ebs_event *)event);
    return ebs_events_fit_together((const ebs_event *const *)rivals->pdata, rivals->len,
                                   plan->target == EBS_TARGET_MACHINE);
}

/* Each event goes into the first pass that has a counter left for it. */
static GPtrArray *plan_passes(const ebs_plan *plan)
{
    GPtrArray *passes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        guint i = 0;
        while (i < passes->len && !fits_in_pass(plan, passes->pdata[i], planned->event))
            i++;
        if (i == passes->len)
            g_ptr_array_add(passes, g_ptr_array_new());
        g_ptr_array_add(passes->pdata[i], planned);
    }
    return passes;
}

static ebs_error *count_one_run(ebs_counting *counting, const ebs_plan *plan,
                                const GPtrArray *passes, tally *tallies)
{
    for (guint pass = 0; pass < passes->len; pass++) {
        const GPtrArray *events = passes->pdata[pass];
        g_autofree ebs_count *counts = g_new0(ebs_count, events->len);
        EBS_TRY(ebs_count_pass(counting, plan, events, counts));
        for (guint i = 0; i < events->len; i++) {
            const ebs_planned_event *planned = events->pdata[i];
            guint index = 0;
            g_ptr_array_find(plan->activity->events, planned->setting, &index);
            tally *sums = &tallies[index];
            sums->planned = sums->planned ? sums->planned : planned;
            sums->this_run += counts[i].count;
            sums->result->cpu_s += counts[i].cpu_s;
            sums->result->pass = pass + 1;
            if (counts[i].scaled)
                ebs_notice(plan->notices,
                           "%s shared its counter with another user of the PMU, so its count is "
                           "scaled up from the time that it ran",
                           planned->event->name);
        }
    }
    return NULL;
}

static ebs_error *count_runs(ebs_counting *counting, const ebs_plan *plan, unsigned repeat,
                             tally *tallies)
{
    tally *end = tallies + plan->activity->events->len;
    g_autoptr(GPtrArray) passes = plan_passes(plan);
    if (passes->len > 1) {
        g_autofree char *text = g_strdup_printf(
            "the events do not fit the counters together, so each run takes %u passes",
            passes->len);
        counting->say(text);
    }
    for (unsigned run = 0; run < repeat; run++) {
        EBS_TRY(count_one_run(counting, plan, passes, tallies));
        for (tally *sums = tallies; sums < end; sums++) {
            sums->lowest = run ? fmin(sums->lowest, sums->this_run) : sums->this_run;
            sums->highest = fmax(sums->highest, sums->this_run);
            sums->result->count += sums->this_run;
            sums->this_run = 0;
        }
    }
    for (tally *sums = tallies; sums < end; sums++) {
        ebs_counted *result = sums->result;
        result->count /= repeat;
        result->cpu_s /= repeat;
        result->spread_pct =
            repeat > 1 ? 100 * (sums->highest - sums->lowest) / fmax(result->count, 1) : NAN;
    }
    return NULL;
}

/* With calibration off there is still a value to find, for an event that was given none. */
static bool needs_value(const ebs_plan *plan, const ebs_planned_event *planned)
{
    return planned->calibrated ||
           (!ebs_plan_given_period(plan, planned) && planned->setting->calibrate != EBS_NO);
}

/* Among small numbers the primes are too far apart. */
static void choose_value(const ebs_plan *plan, const ebs_event *event, ebs_counted *result)
{
    double per_second = event->kind == EBS_EVENT_CLOCK ? EBS_SECOND : result->count / result->cpu_s;
    double ideal = per_second / plan->rate, step = (double)event->period_step;
    uint64_t lowest = ebs_period_choose(0, 1, event->lowest_period, event->period_step);
    result->sample_after =
        ebs_period_choose(per_second, plan->rate, event->lowest_period, event->period_step);
    if (fabs(ideal / (double)result->sample_after - 1) > PRIME_TOLERANCE)
        result->sample_after = MAX((uint64_t)(round(ideal / step) * step), lowest);
    double rate = per_second / (double)result->sample_after;
    bool too_rare = result->sample_after == lowest && rate < plan->rate * (1 - RATE_TOLERANCE);
    result->status = too_rare ? EBS_COUNTED_TOO_RARE : EBS_COUNTED_OK;
    if (too_rare)
        ebs_notice(plan->notices,
                   "%s is too rare for %.0f samples a second; its lowest safe value gives %.0f",
                   result->event, plan->rate, rate);
}

static ebs_error *conclude(const ebs_plan *plan, const ebs_event_setting *setting, tally *sums)
{
    ebs_counted *result = sums->result;
    const ebs_planned_event *planned = sums->planned;
    bool own_name = !planned || planned->event->cpus;
    result->event = g_strdup(own_name ? setting->name : planned->event->name);
    result->status = planned ? EBS_COUNTED_FIXED : EBS_COUNTED_LEFT_OUT;
    if (!planned)
        return NULL;
    if (result->cpu_s <= 0)
        return ebs_error_failed("nothing ran while %s was counted; check the delay, the pause and "
                                "the CPU mask",
                                result->event);
    result->sample_after = planned->period;
    if (!needs_value(plan, planned))
        return NULL;
    choose_value(plan, planned->event, result);
    if (planned->event->kind != EBS_EVENT_CLOCK && result->cpu_s < SHORTEST_RELIABLE_S)
        ebs_notice(plan->notices,
                   "a run used less than 50 ms of CPU time, so its values are rough");
    if (planned->event->kind == EBS_EVENT_CLOCK && !strcasestr(setting->name, "clock"))
        ebs_notice(
            plan->notices,
            "the value written for %s is one for %s; calibrate again on a machine with a PMU",
            setting->name, result->event);
    return NULL;
}

/* Nothing is sampled, so neither a number of samples nor a size can end a run. */
static void bound_duration(ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    if (plan->duration_ns || (!activity->max_samples && !activity->max_size))
        return;
    plan->duration_ns = activity->delay_ns + LONGEST_UNBOUNDED_NS;
    ebs_notice(plan->notices, "counting takes no samples, so max-samples and max-size cannot end a "
                              "run; each counts for at most 10 s unless it has a duration");
}

/* Stacks and switches play no part in counting, so what they lack here needs no notice. */
static ebs_activity without_tracing(const ebs_activity *activity)
{
    ebs_activity borrowed = *activity;
    borrowed.context_switches = EBS_NO;
    borrowed.stacks = EBS_STACKS_NONE;
    return borrowed;
}

static void clear_counted(void *counted)
{
    g_free(((ebs_counted *)counted)->event);
}

static ebs_error *count_plan(ebs_counting *counting, ebs_plan *plan, unsigned repeat,
                             GArray *results)
{
    const GPtrArray *settings = plan->activity->events;
    g_autofree tally *tallies = g_new0(tally, settings->len);
    for (guint i = 0; i < settings->len; i++)
        tallies[i].result = &g_array_index(results, ebs_counted, i);
    bound_duration(plan);
    EBS_TRY(count_runs(counting, plan, repeat, tallies));
    for (guint i = 0; i < settings->len; i++)
        EBS_TRY(conclude(plan, settings->pdata[i], &tallies[i]));
    return NULL;
}

ebs_error *ebs_count_and_fix(ebs_counting *counting, ebs_draft *draft, unsigned repeat,
                             GArray **counted, ebs_notices *notices)
{
    ebs_activity activity = without_tracing(draft->activity);
    if (activity.events->len == 0)
        return ebs_error_usage("the activity samples no event, so there is nothing to calibrate");
    g_autoptr(ebs_plan) plan = NULL;
    EBS_TRY(ebs_plan_make(&activity, &plan));
    g_autoptr(GArray) results = g_array_new(FALSE, TRUE, sizeof(ebs_counted));
    g_array_set_clear_func(results, clear_counted);
    g_array_set_size(results, activity.events->len);
    ebs_error *error = count_plan(counting, plan, repeat, results);
    for (guint i = 0; i < plan->notices->len; i++)
        ebs_notice(notices, "%s", (const char *)plan->notices->pdata[i]);
    EBS_TRY(error);

    for (guint i = 0; i < results->len; i++) {
        const ebs_counted *result = &g_array_index(results, ebs_counted, i);
        if (result->status == EBS_COUNTED_OK || result->status == EBS_COUNTED_TOO_RARE)
            ebs_draft_fix_value(draft, activity.events->pdata[i], result->sample_after);
    }
    *counted = g_steal_pointer(&results);
    return NULL;
}
