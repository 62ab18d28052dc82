#include "engine/run/batch.h"

#include <math.h>

#include "activity/rewrite.h"
#include "base/each.h"
#include "base/multiplexing.h"
#include "base/units.h"
#include "calib/period.h"
#include "engine/run/counting.h"
#include "pmu/group_trial.h"
#include "pmu/spelling.h"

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

static bool fits_in_pass(const ebs_plan *plan, const GArray *pass, const ebs_event *event)
{
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    EBS_EACH(uint32_t, id, pass) {
        ebs_event *other = ebs_plan_event(plan, *id)->event;
        if (other->kind == EBS_EVENT_HARDWARE && g_strcmp0(other->cpus, event->cpus) == 0)
            g_ptr_array_add(rivals, other);
    }
    if (event->kind != EBS_EVENT_HARDWARE || rivals->len == 0)
        return true;
    g_ptr_array_add(rivals, (ebs_event *)event);
    return ebs_events_fit_together((const ebs_event *const *)rivals->pdata, rivals->len,
                                   ebs_target_is_cpu_wide(plan->target));
}

/* Each event goes into the first pass that has a counter left for it. A pass is an array of IDs. */
static GPtrArray *plan_passes(const ebs_plan *plan)
{
    GPtrArray *passes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t id = 0; id < plan->events->len; id++) {
        const ebs_event *event = ebs_plan_event(plan, id)->event;
        guint i = 0;
        while (i < passes->len && !fits_in_pass(plan, passes->pdata[i], event))
            i++;
        if (i == passes->len)
            g_ptr_array_add(passes, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
        g_array_append_val(passes->pdata[i], id);
    }
    return passes;
}

typedef struct {
    const ebs_plan *plan;
    tally *tallies;
    unsigned number; /* from 1 */
} pass_in_progress;

static void take_counts(void *context, const ebs_counted_interval *interval)
{
    const pass_in_progress *pass = context;
    const ebs_plan *plan = pass->plan;
    EBS_EACH(ebs_recorded_count, count, interval->counts) {
        const ebs_planned_event *planned = ebs_plan_event(plan, count->event);
        guint index = 0;
        g_ptr_array_find(plan->activity->events, planned->setting, &index);
        double fraction = ebs_running_fraction(count->running_ns, count->enabled_ns);
        double idle_ns = (double)interval->idle_ns[count->event];
        tally *sums = &pass->tallies[index];
        sums->planned = sums->planned ? sums->planned : planned;
        sums->this_run += (double)ebs_scale_count(count->value, fraction);
        sums->result->cpu_s += fmax((double)count->enabled_ns - idle_ns, 0) / EBS_SECOND;
        sums->result->pass = pass->number;
        if (fraction < 1)
            ebs_notice(plan->notices,
                       "%s shared its counter with another user of the PMU, so its count is "
                       "scaled up from the time that it ran",
                       planned->event->name);
    }
}

static ebs_error *count_pass(ebs_batch_runs *runs, const GArray *events, pass_in_progress *pass)
{
    const ebs_activity *activity = pass->plan->activity;
    g_autoptr(ebs_loop) loop = NULL;
    EBS_TRY(ebs_loop_new(pass->plan, runs->signals, runs->output_fd, &loop));
    ebs_counting counting = {
        {.plan = pass->plan, .events = events}, .take = take_counts, .context = pass};
    ebs_stop_reason reason;
    EBS_TRY(ebs_counting_run(&counting, loop, &reason));
    ebs_loop_end_application(loop);
    if (ebs_loop_running_application(loop) && !activity->detach) {
        if (!ebs_loop_was_interrupted(loop))
            runs->say("counting is over; waiting for the application (--terminate ends it)");
        ebs_loop_wait(loop);
    }
    runs->interrupted = ebs_loop_was_interrupted(loop);
    if (runs->interrupted)
        return ebs_error_failed("interrupted");
    int status = activity->command ? ebs_application_status(ebs_loop_application(loop)) : 0;
    return status ? ebs_error_failed("%s ended with status %d, so its counts are not those of a "
                                     "real run; make it succeed first",
                                     activity->command[0], status)
                  : NULL;
}

static ebs_error *count_runs(ebs_batch_runs *runs, const ebs_plan *plan, unsigned repeat,
                             tally *tallies, guint count)
{
    g_autoptr(GPtrArray) passes = plan_passes(plan);
    if (passes->len > 1) {
        g_autofree char *text = g_strdup_printf(
            "the events do not fit the counters together, so each run takes %u passes",
            passes->len);
        runs->say(text);
    }
    for (unsigned run = 0; run < repeat; run++) {
        for (guint i = 0; i < passes->len; i++)
            EBS_TRY(count_pass(runs, passes->pdata[i], &(pass_in_progress){plan, tallies, i + 1}));
        for (guint i = 0; i < count; i++) {
            tally *sums = &tallies[i];
            sums->lowest = run ? fmin(sums->lowest, sums->this_run) : sums->this_run;
            sums->highest = fmax(sums->highest, sums->this_run);
            sums->result->count += sums->this_run;
            sums->this_run = 0;
        }
    }
    for (guint i = 0; i < count; i++) {
        const tally *sums = &tallies[i];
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
    bool own_name = !planned || planned->event->cpus || ebs_name_has_wildcard(setting->name);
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

/* Stacks and switches play no part in counting, so what they lack here needs no notice. */
static ebs_activity without_tracing(const ebs_activity *activity)
{
    ebs_activity borrowed = *activity;
    borrowed.context_switches = EBS_NO;
    borrowed.stacks = EBS_STACKS_NONE;
    borrowed.keep_ns = borrowed.rotate_ns = 0;
    return borrowed;
}

static void clear_counted(void *counted)
{
    g_free(((ebs_counted *)counted)->event);
}

static ebs_error *count_plan(ebs_batch_runs *runs, ebs_plan *plan, unsigned repeat, GArray *results)
{
    const GPtrArray *settings = plan->activity->events;
    guint count = plan->activity->events->len;
    g_autofree tally *tallies = g_new0(tally, count);
    for (guint i = 0; i < count; i++)
        tallies[i].result = &g_array_index(results, ebs_counted, i);
    ebs_counting_bound_duration(plan);
    EBS_TRY(count_runs(runs, plan, repeat, tallies, count));
    for (guint i = 0; i < count; i++)
        EBS_TRY(conclude(plan, settings->pdata[i], &tallies[i]));
    return NULL;
}

ebs_error *ebs_count_and_fix(ebs_batch_runs *runs, ebs_draft *draft, unsigned repeat,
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
    ebs_error *error = count_plan(runs, plan, repeat, results);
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
