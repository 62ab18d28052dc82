/* The plan's events: which, where, with what values, and which share the counters. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/each.h"
#include "base/units.h"
#include "calib/period.h"
#include "engine/plan/plan.h"
#include "pmu/limits.h"

/* Leaves room for calibration's error, and for the kernel's counting by ticks. */
#define THROTTLE_MARGIN 0.75

uint64_t ebs_plan_given_period(const ebs_plan *plan, const ebs_planned_event *planned)
{
    if (planned->event->period)
        return planned->event->period;
    uint64_t own = planned->setting->sample_after;
    return own ? own : plan->activity->sample_after;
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
    if (planned->calibrated)
        return NULL;

    planned->period = given ? given : event->default_period;
    /* The kernel would quietly use another value, and the weights would be wrong. */
    if (event->kind == EBS_EVENT_CLOCK && planned->period < event->lowest_period)
        return ebs_error_usage("%s counts nanoseconds, and cannot be sampled every %" PRIu64
                               "; give it at least %" PRIu64,
                               event->name, planned->period, event->lowest_period);
    if (planned->period % event->period_step ||
        (event->period_step > 1 && planned->period < event->lowest_period))
        return ebs_error_usage("%s cannot be sampled every %" PRIu64
                               " events; give it a multiple of %" PRIu64 " from %" PRIu64,
                               event->name, planned->period, event->period_step,
                               event->lowest_period);
    return NULL;
}

static ebs_planned_event *find_event(const ebs_plan *plan, const char *name)
{
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (g_str_equal(planned->event->name, name))
            return planned;
    return NULL;
}

/* Takes `event`. */
static ebs_error *add_event(ebs_plan *plan, const ebs_event_setting *setting, ebs_event *event)
{
    ebs_planned_event added = {.event = event,
                               .setting = setting,
                               .cpus = hwloc_bitmap_alloc_full(),
                               .group = plan->events->len};
    if (event->cpus)
        hwloc_bitmap_list_sscanf(added.cpus, event->cpus);
    hwloc_bitmap_and(added.cpus, added.cpus, plan->cpus);
    g_array_append_val(plan->events, added);

    const ebs_planned_event *first = find_event(plan, event->name);
    if (first->event != event && (event->period || first->event->period))
        return ebs_error_usage(
            "%s and %s are the same event, which can have only one sample-after value; keep one",
            first->setting->name, setting->name);
    if (first->event != event)
        ebs_notice(plan->notices, "%s and %s are both %s here, so it is sampled once",
                   first->setting->name, setting->name, event->name);
    else if (hwloc_bitmap_iszero(added.cpus))
        ebs_notice(plan->notices, "%s is left out: no CPU in the mask has it", event->name);
    else
        return choose_period(plan, ebs_plan_event(plan, plan->events->len - 1));
    g_array_set_size(plan->events, plan->events->len - 1);
    return NULL;
}

/* A machine with no PMU lacks many events for one reason, which is said once. */
static void leave_out_optional(ebs_plan *plan, const char *name, const char *message)
{
    g_autofree char *own_words = g_strdup_printf("cannot sample %s: ", name);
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

static ebs_error *add_setting(ebs_plan *plan, const ebs_event_setting *setting)
{
    ebs_event_request request = {
        .name = setting->name,
        .precise = setting->precise,
        .strict = plan->activity->strict,
        .system_wide = plan->target == EBS_TARGET_MACHINE,
    };
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_error) error = ebs_event_resolve(&request, events, plan->notices);
    if (error && !setting->optional)
        return g_steal_pointer(&error);
    if (error) {
        leave_out_optional(plan, setting->name, error->message);
        return NULL;
    }
    while (events->len)
        EBS_TRY(add_event(plan, setting, g_ptr_array_steal_index(events, 0)));
    return NULL;
}

/* Lowers the target where the events together would be throttled, and sets the clocks, whose rate
 * needs no measuring. */
static void plan_rate(ebs_plan *plan)
{
    uint64_t limit = ebs_limit_sample_rate();
    unsigned calibrated = 0;
    const ebs_event_setting *last = NULL; /* a hybrid CPU's events of one setting share no CPU */
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        calibrated += planned->calibrated && planned->setting != last;
        last = planned->setting;
    }
    plan->rate = (double)plan->activity->rate;
    double most = fmax(floor(THROTTLE_MARGIN * (double)limit / MAX(calibrated, 1)), 1);
    if (calibrated && plan->rate > most) {
        plan->rate = most;
        ebs_notice(plan->notices,
                   "the rate is lowered to %.0f a second, to keep all events under the kernel's "
                   "throttle (kernel.perf_event_max_sample_rate is %" PRIu64 ")",
                   most, limit);
    }
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->calibrated && planned->event->kind == EBS_EVENT_CLOCK)
            planned->period =
                ebs_period_choose(EBS_SECOND, plan->rate, planned->event->lowest_period, 1);
}

static void group_if_they_fit(ebs_plan *plan, const ebs_planned_event *a,
                              const ebs_planned_event *b, const char *ratio)
{
    uint32_t kept = a->group, joined = b->group;
    if (kept == joined || a->event->kind != EBS_EVENT_HARDWARE ||
        b->event->kind != EBS_EVENT_HARDWARE || !hwloc_bitmap_isequal(a->cpus, b->cpus))
        return;
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->group == kept || planned->group == joined)
            g_ptr_array_add(members, planned->event);
    if (!ebs_events_fit_together((const ebs_event *const *)members->pdata, members->len,
                                 plan->target == EBS_TARGET_MACHINE)) {
        ebs_notice(plan->notices,
                   "the events of ratio %s cannot be on the counters together, so they may cover "
                   "different moments",
                   ratio);
        return;
    }
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->group == joined)
            planned->group = kept;
}

static bool stands_for(const ebs_planned_event *planned, const char *name)
{
    return g_str_equal(planned->setting->name, name) || g_str_equal(planned->event->name, name);
}

/* On a hybrid CPU a ratio exists once for each core type: "cpu_atom/ipc/". */
static char *ratio_name(const ebs_ratio_setting *setting, const ebs_planned_event *of,
                        const ebs_planned_event *per)
{
    const ebs_event *typed = of->event->cpus ? of->event : per->event;
    const char *slash = strchr(typed->name, '/');
    if (!typed->cpus || !slash || strchr(typed->requested, '/'))
        return g_strdup(setting->name);
    return g_strdup_printf("%.*s/%s/", (int)(slash - typed->name), typed->name, setting->name);
}

static void add_ratio(ebs_plan *plan, const ebs_ratio_setting *setting)
{
    guint before = plan->ratios->len;
    for (uint32_t of = 0; of < plan->events->len; of++) {
        for (uint32_t per = 0; per < plan->events->len; per++) {
            const ebs_planned_event *a = ebs_plan_event(plan, of), *b = ebs_plan_event(plan, per);
            if (!stands_for(a, setting->of) || !stands_for(b, setting->per) ||
                !hwloc_bitmap_intersects(a->cpus, b->cpus))
                continue;
            ebs_ratio ratio = {ratio_name(setting, a, b), of, per};
            g_array_append_val(plan->ratios, ratio);
            group_if_they_fit(plan, a, b, ratio.name);
        }
    }
    if (plan->ratios->len == before)
        ebs_notice(plan->notices, "ratio %s is left out, since it needs both %s and %s",
                   setting->name, setting->of, setting->per);
}

static void number_groups(ebs_plan *plan)
{
    g_autofree uint32_t *numbers = g_new0(uint32_t, plan->events->len + 1);
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (!numbers[planned->group])
            numbers[planned->group] = ++plan->group_count;
        planned->group = numbers[planned->group] - 1;
    }
}

ebs_error *ebs_plan_events(ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    for (guint i = 0; i < activity->events->len; i++) {
        const ebs_event_setting *setting = activity->events->pdata[i];
        EBS_TRY(ebs_error_at(add_setting(plan, setting), setting->place));
    }
    if (activity->events->len && !plan->events->len)
        return ebs_error_usage("none of the activity's events can be sampled here (%s); 'ebs "
                               "events' lists those that can",
                               (const char *)plan->notices->pdata[plan->notices->len - 1]);
    if (plan->events->len > EBS_MAX_EVENTS)
        return ebs_error_usage(
            "the activity comes to %u events here, and the limit is %d; name fewer",
            plan->events->len, EBS_MAX_EVENTS);
    plan_rate(plan);
    for (guint i = 0; i < activity->ratios->len; i++)
        add_ratio(plan, activity->ratios->pdata[i]);
    number_groups(plan);
    return NULL;
}
