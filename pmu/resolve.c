/* What to do about an event that does not open as it was asked for, and what to tell the user. */
#include <errno.h>

#include "pmu/advice.h"
#include "pmu/encode.h"
#include "pmu/event.h"
#include "pmu/sysfs.h"
#include "pmu/tables.h"

static ebs_error *unusable(const char *name, int errnum, const char *advice)
{
    ebs_error *error = ebs_error_usage("cannot sample %s: %s", name, advice);
    error->errnum = errnum;
    return error;
}

static ebs_error *try_named(ebs_event *event, bool system_wide)
{
    g_autoptr(ebs_error) error = ebs_event_try(event, system_wide);
    return error ? unusable(event->name, error->errnum, error->message) : NULL;
}

/* The kernel's own events have no skid, so there is nothing to step down from. */
static ebs_error *report_precision(const ebs_event *event, bool strict, ebs_notices *notices)
{
    int asked = event->precise_asked, got = (int)event->attr.precise_ip;
    if (asked == EBS_PRECISE_BEST || got >= asked || event->kind == EBS_EVENT_SOFTWARE)
        return NULL;
    if (strict) {
        g_autofree char *advice =
            g_strdup_printf("precision %d was asked for and %d is possible: %s; ask for :P, or "
                            "leave out --strict",
                            asked, got, ebs_event_why_less_precise(event));
        return unusable(event->name, EOPNOTSUPP, advice);
    }
    ebs_notice(notices, "%s is sampled at precision %d, not %d: %s", event->name, got, asked,
               ebs_event_why_less_precise(event));
    return NULL;
}

static void report_limits(const ebs_event *event, ebs_notices *notices)
{
    if (event->kernel_hidden) {
        g_autofree char *advice = ebs_advice_for_kernel_samples();
        ebs_notice(notices, "sampling user code only: %s", advice);
    }
    g_autofree char *doubt = ebs_event_doubt(event);
    if (doubt)
        ebs_notice(notices, "%s: %s", event->name, doubt);
    if (event->kind == EBS_EVENT_HARDWARE && !ebs_tables_know_cpu())
        ebs_notice(notices, "libpfm4 has no table for this CPU, so its own event names are "
                            "unknown; generic names, sysfs names and raw codes work");
}

static bool can_become_clock(const ebs_event *event, const ebs_error *error)
{
    return event->attr.type == PERF_TYPE_HARDWARE &&
           (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES &&
           (error->errnum == ENOENT || error->errnum == EOPNOTSUPP || error->errnum == ENODEV ||
            error->errnum == ENXIO);
}

static void become_clock(ebs_event *event)
{
    bool user = !event->attr.exclude_user, kernel = !event->attr.exclude_kernel;
    g_free(event->name);
    event->name = g_strconcat("cpu-clock", event->levels_named && (user || kernel) ? ":" : NULL,
                              user ? "u" : "", kernel ? "k" : "", NULL);
    g_clear_pointer(&event->cpus, g_free);
    g_clear_pointer(&event->pmu, g_free);
    event->kind = EBS_EVENT_CLOCK;
    event->attr.type = PERF_TYPE_SOFTWARE;
    event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    event->attr.pinned = 0;
}

/* Keeps the events that open. If none does, the first stays, and the error is its own. */
static ebs_error *keep_usable(GPtrArray *events, bool system_wide)
{
    g_autoptr(ebs_error) first_error = try_named(events->pdata[0], system_wide);
    for (guint i = events->len - 1; i > 0; i--) {
        g_autoptr(ebs_error) error = try_named(events->pdata[i], system_wide);
        if (error)
            g_ptr_array_remove_index(events, i);
    }
    if (!first_error || events->len == 1)
        return g_steal_pointer(&first_error);
    g_ptr_array_remove_index(events, 0);
    return NULL;
}

static gboolean is_on_pmu(const void *event, const void *pmu)
{
    return g_strcmp0(((const ebs_event *)event)->pmu, pmu) == 0;
}

static ebs_error *report_missing_cores(const ebs_event_request *request, GPtrArray *events,
                                       ebs_notices *notices)
{
    const ebs_event *first = events->pdata[0];
    if (!first->cpus || g_str_has_prefix(request->name, first->pmu))
        return NULL;
    for (guint i = 0; i < ebs_core_pmus()->len; i++) {
        const ebs_core_pmu *core = &g_array_index(ebs_core_pmus(), ebs_core_pmu, i);
        if (g_ptr_array_find_with_equal_func(events, core->name, is_on_pmu, NULL))
            continue;
        g_autofree char *cause =
            g_strdup_printf("the %s cores (CPUs %s) do not have it", core->name, core->cpus);
        if (request->strict)
            return unusable(request->name, ENOENT, cause);
        ebs_notice(notices, "%s is not sampled everywhere: %s", request->name, cause);
    }
    return NULL;
}

static ebs_error *substitute(const ebs_event_request *request, ebs_event *event,
                             ebs_notices *notices)
{
    become_clock(event);
    EBS_TRY(try_named(event, request->system_wide));
    ebs_notice(notices,
               "this machine has no hardware PMU that can sample cycles, so %s (nanoseconds of "
               "CPU time) is sampled instead; `ebs doctor` says more",
               event->name);
    return NULL;
}

ebs_error *ebs_event_resolve(const ebs_event_request *request, GPtrArray *events,
                             ebs_notices *notices)
{
    g_autoptr(GPtrArray) found = ebs_events_new();
    EBS_TRY(ebs_event_encode(request->name, found));
    for (guint i = 0; i < found->len && request->precise != EBS_PRECISE_UNSET; i++)
        ((ebs_event *)found->pdata[i])->precise_asked = request->precise;
    g_autoptr(ebs_error) error = keep_usable(found, request->system_wide);
    if (error && !can_become_clock(found->pdata[0], error))
        return g_steal_pointer(&error);
    if (error && request->strict)
        return ebs_error_append(g_steal_pointer(&error), " (--strict forbids the substitute)");
    if (error)
        EBS_TRY(substitute(request, found->pdata[0], notices));
    EBS_TRY(report_missing_cores(request, found, notices));
    for (guint i = 0; i < found->len; i++)
        EBS_TRY(report_precision(found->pdata[i], request->strict, notices));
    while (found->len) {
        report_limits(found->pdata[0], notices);
        g_ptr_array_add(events, g_ptr_array_steal_index(found, 0));
    }
    return NULL;
}
