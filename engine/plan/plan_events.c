#include "engine/plan/plan_events.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/each.h"
#include "base/units.h"
#include "calib/period.h"
#include "engine/plan/plan_names.h"
#include "pmu/limits.h"
#include "pmu/spelling.h"
#include "pmu/sysfs.h"
#include "pmu/trial.h"

/* Leaves room for calibration's error, and for the kernel's counting by ticks. */
#define THROTTLE_MARGIN 0.75

uint64_t ebs_plan_given_period(const ebs_plan *plan, const ebs_planned_event *planned)
{
    if (planned->event->period)
        return planned->event->period;
    uint64_t own = planned->setting->sample_after;
    return own ? own : plan->activity->sample_after;
}

/* A tracepoint or a probe, but for the scheduler's statistics, which count nanoseconds. */
static bool counts_hits(const ebs_event *event)
{
    return event->attr.type == PERF_TYPE_TRACEPOINT &&
           !g_str_has_prefix(event->name, "sched:sched_stat_");
}

static ebs_error *choose_period(ebs_plan *plan, ebs_planned_event *planned)
{
    const ebs_activity *activity = plan->activity;
    const ebs_event *event = planned->event;
    const ebs_event_setting *setting = planned->setting;
    if (event->period && setting->sample_after && event->period != setting->sample_after)
        return ebs_error_usage(
            "%s has two sample-after values, in its name and beside it; keep one", setting->name);
    uint64_t given = ebs_plan_given_period(plan, planned);
    if (activity->calibration == EBS_CALIBRATE_PER_EVENT)
        planned->calibrated =
            setting->calibrate == EBS_UNSET ? !given : setting->calibrate == EBS_YES;
    else
        planned->calibrated = activity->calibration == EBS_CALIBRATE_ALL;
    if (!planned->calibrated)
        planned->period = given ? given : event->default_period;
    else if (counts_hits(event)) /* it keeps this value for as long as it is rare */
        planned->period = 1;
    return NULL;
}

uint32_t ebs_plan_find_event(const ebs_plan *plan, const char *name)
{
    for (uint32_t id = 0; id < plan->events->len; id++)
        if (g_str_equal(ebs_plan_event(plan, id)->event->name, name))
            return id;
    return EBS_NONE;
}

static ebs_error *report_twin(ebs_plan *plan, const ebs_event *first, const ebs_event *event)
{
    if (g_ascii_strcasecmp(first->requested, event->requested) == 0)
        return NULL;
    if (event->period || first->period)
        return ebs_error_usage(
            "%s and %s are the same event, which can have only one sample-after value; keep one",
            first->requested, event->requested);
    ebs_notice(plan->notices, "%s and %s are both %s here, so it is %s once", first->requested,
               event->requested, event->name, event->use.counting ? "counted" : "sampled");
    return NULL;
}

/* Takes `owned`. */
static ebs_error *add_event(ebs_plan *plan, const ebs_event_setting *setting, ebs_event *owned)
{
    g_autoptr(ebs_event) event = owned;
    uint32_t twin = ebs_plan_find_event(plan, event->name);
    if (twin != EBS_NONE)
        return report_twin(plan, ebs_plan_event(plan, twin)->event, event);
    ebs_planned_event added = {
        .setting = setting, .cpus = hwloc_bitmap_alloc_full(), .leader = EBS_NONE};
    if (event->cpus)
        hwloc_bitmap_list_sscanf(added.cpus, event->cpus);
    hwloc_bitmap_and(added.cpus, added.cpus, plan->cpus);
    if (hwloc_bitmap_iszero(added.cpus)) {
        if (!setting->pmu)
            ebs_notice(plan->notices, "%s is left out: no CPU in the mask has it", event->name);
        hwloc_bitmap_free(added.cpus);
        return NULL;
    }
    /* A counted leader has a count worth showing. That of a sampled event is opened unseen. */
    ebs_event *leader = event->use.counting ? ebs_event_new_leader(event) : NULL;
    if (leader) {
        g_autofree char *name = g_strdup(leader->name);
        ebs_error_free(add_event(plan, setting, leader));
        added.leader = ebs_plan_find_event(plan, name);
    }
    added.event = g_steal_pointer(&event);
    g_array_append_val(plan->events, added);
    return plan->activity->counting
               ? NULL
               : choose_period(plan, ebs_plan_event(plan, plan->events->len - 1));
}

/* A machine with no PMU lacks many events for one reason, which is said once. */
static void leave_out_optional(ebs_plan *plan, const char *name, const char *message)
{
    g_autofree char *own_words =
        g_strdup_printf("cannot %s %s: ", plan->activity->counting ? "count" : "sample", name);
    const char *cause = message + (g_str_has_prefix(message, own_words) ? strlen(own_words) : 0);
    g_autofree char *ending = g_strconcat(" left out: ", cause, NULL);
    for (guint i = 0; i < plan->notices->len; i++) {
        const char *earlier = plan->notices->pdata[i];
        if (!g_str_has_prefix(earlier, "optional event") || !g_str_has_suffix(earlier, ending))
            continue;
        const char *names = strchr(earlier + strlen("optional event"), ' ') + 1;
        int length =
            (int)(g_strrstr_len(names, (gssize)(strlen(names) - strlen(ending)), " ") - names);
        ebs_notice(plan->notices, "optional events %.*s, %s are%s", length, names, name, ending);
        g_ptr_array_remove_index(plan->notices, i);
        return;
    }
    ebs_notice(plan->notices, "optional event %s is%s", name, ending);
}

static bool asks_for_precision(const ebs_event_setting *setting)
{
    g_auto(ebs_spelling) spelling = {0};
    ebs_error_free(ebs_spelling_parse(setting->name, false, &spelling));
    return (setting->precise == EBS_PRECISE_UNSET ? spelling.precise : setting->precise) > 0;
}

static bool has_precise_rivals(const ebs_activity *activity)
{
    unsigned count = 0;
    for (guint i = 0; i < activity->events->len; i++)
        count += asks_for_precision(activity->events->pdata[i]);
    return count > 1;
}

/* Nobody asked for these by name, so what the CPU lacks of them needs few words. */
static bool leave_out_default(ebs_plan *plan, const ebs_error *error)
{
    if (!plan->activity->has_default_events || error->errnum != ENOENT)
        return false;
    if (ebs_core_pmus()->len == 0)
        ebs_notice(plan->notices,
                   "this machine has no hardware PMU, so no cycles, instructions or top-down");
    return true;
}

static ebs_error *add_setting(ebs_plan *plan, const ebs_event_setting *setting,
                              ebs_event_request request)
{
    request.name = setting->name;
    request.code = setting->code;
    request.pmu = setting->pmu;
    request.precise = setting->precise;
    request.period = setting->sample_after ? setting->sample_after : plan->activity->sample_after;
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_error) error = ebs_plan_resolve(plan, request, events);
    if (error && !setting->optional)
        return g_steal_pointer(&error);
    if (error) {
        if (!leave_out_default(plan, error))
            leave_out_optional(plan, setting->name, error->message);
        return NULL;
    }
    while (events->len)
        EBS_TRY(add_event(plan, setting, g_ptr_array_steal_index(events, 0)));
    return NULL;
}

double ebs_plan_highest_rate(const ebs_plan *plan)
{
    unsigned calibrated = 0; /* on the kind of core that has the most */
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        unsigned beside = 0;
        EBS_EACH(ebs_planned_event, other, plan->events)
            beside += other->calibrated &&
                      hwloc_bitmap_isset(other->cpus, (unsigned)hwloc_bitmap_last(planned->cpus));
        calibrated = MAX(calibrated, beside);
    }
    return calibrated
               ? fmax(floor(THROTTLE_MARGIN * (double)ebs_limit_sample_rate() / calibrated), 1)
               : INFINITY;
}

/* Lowers the target where the events together would be throttled, and sets the clocks, whose rate
 * needs no measuring. */
static void plan_rate(ebs_plan *plan)
{
    plan->rate = fmin((double)plan->activity->rate, ebs_plan_highest_rate(plan));
    if (plan->rate < (double)plan->activity->rate) {
        ebs_notice(plan->notices,
                   "the rate is lowered to %.0f a second, to keep all events under the kernel's "
                   "throttle (kernel.perf_event_max_sample_rate is %" PRIu64 ")",
                   plan->rate, ebs_limit_sample_rate());
    }
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->calibrated && planned->event->kind == EBS_EVENT_CLOCK)
            planned->period =
                ebs_period_choose(EBS_SECOND, plan->rate, planned->event->lowest_period, 1);
}

ebs_error *ebs_plan_check_periods(const ebs_plan *plan)
{
    EBS_EACH(ebs_planned_event, planned, plan->events)
        EBS_TRY(ebs_error_at(
            ebs_event_check_period(planned->event, planned->period, (uint64_t)plan->rate),
            planned->setting->place));
    return NULL;
}

static ebs_error *check_branches(ebs_plan *plan)
{
    bool hardware = false;
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (planned->event->attr.branch_sample_type)
            return NULL;
        hardware |= planned->event->kind == EBS_EVENT_HARDWARE;
    }
    const char *cause =
        ebs_core_pmus()->len == 0
            ? "this machine has no hardware PMU, as is usual in a virtual machine; record on bare "
              "metal, or leave the option out"
        : hardware ? "this CPU or its hypervisor gives none for these events. They need Intel's "
                     "LBR, AMD's from Zen 4 and Linux 6.1, or Arm's BRBE and Linux 6.17; leave the "
                     "option out"
                   : "only a hardware event's samples have them; add cycles to the events";
    return ebs_error_usage("--branches cannot have branch records: %s", cause);
}

static ebs_error *check_addresses(ebs_plan *plan)
{
    bool any = false;
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        const ebs_event *event = planned->event;
        any |= event->addresses != EBS_NO_ADDRESSES;
        if (!event->addresses && event->attr.precise_ip)
            ebs_notice(plan->notices,
                       "%s has no data addresses: a precise sample's registers need not be those "
                       "of its instruction; leave out the precision",
                       event->name);
    }
    return any ? NULL
               : ebs_error_usage("--addresses: none of these events has data addresses; sample "
                                 "page-faults or cpu-clock, or use --config memory-access");
}

ebs_error *ebs_plan_events(ebs_plan *plan, const ebs_event_use *use)
{
    const ebs_activity *activity = plan->activity;
    ebs_event_request request = {
        .has_rivals = has_precise_rivals(activity), .strict = activity->strict, .use = *use};
    for (guint i = 0; i < activity->events->len; i++) {
        const ebs_event_setting *setting = activity->events->pdata[i];
        EBS_TRY(ebs_error_at(add_setting(plan, setting, request), setting->place));
    }
    if (activity->events->len && !plan->events->len)
        return ebs_error_usage(
            "none of the activity's events can be %s here (%s); 'ebs events' lists those that can",
            use->counting ? "counted" : "sampled",
            plan->notices->len ? (const char *)plan->notices->pdata[plan->notices->len - 1]
                               : "no CPU in the mask has them");
    if (plan->events->len > EBS_MAX_EVENTS)
        return ebs_error_usage(
            "the activity comes to %u events here, and the limit is %d; name fewer",
            plan->events->len, EBS_MAX_EVENTS);
    plan_rate(plan);
    if (use->branches)
        EBS_TRY(check_branches(plan));
    if (use->addresses)
        EBS_TRY(check_addresses(plan));
    return NULL;
}
