#include "pmu/resolve.h"

#include <errno.h>
#include <string.h>

#include "pmu/advice.h"
#include "pmu/cpu.h"
#include "pmu/encode.h"
#include "pmu/trial.h"

/* From Tremont and Sapphire Rapids on, precision 3 exists on one or two counters only, and needs a
 * period of this much. */
#define LOWEST_LEVEL_3_PERIOD 128

static ebs_error *unusable(const ebs_event_request *request, const char *name, int errnum,
                           const char *advice)
{
    ebs_error *error =
        ebs_error_usage("cannot %s %s: %s", ebs_use_verb(&request->use), name, advice);
    error->errnum = errnum;
    return error;
}

static ebs_error *try_named(const ebs_event_request *request, ebs_event *event)
{
    uint64_t period = event->period ? event->period : request->period;
    if (request->precise != EBS_PRECISE_UNSET)
        event->precise_asked = request->precise;
    event->spares_level_3 = request->has_rivals || (period && period < LOWEST_LEVEL_3_PERIOD);
    g_autoptr(ebs_error) error = ebs_event_try(event, &request->use);
    return error ? unusable(request, event->name, error->errnum, error->message) : NULL;
}

/* The kernel's own events have no skid, so there is nothing to step down from. */
static ebs_error *report_precision(const ebs_event_request *request, const ebs_event *event,
                                   ebs_notices *notices)
{
    int asked = event->precise_asked, got = (int)event->attr.precise_ip;
    if (asked == EBS_PRECISE_BEST || got >= asked || event->kind == EBS_EVENT_SOFTWARE ||
        event->use.counting)
        return NULL;
    if (request->strict) {
        g_autofree char *advice =
            g_strdup_printf("precision %d was asked for and %d is possible: %s; ask for :P, or "
                            "leave out --strict",
                            asked, got, ebs_event_why_less_precise(event));
        return unusable(request, event->name, EOPNOTSUPP, advice);
    }
    ebs_notice(notices, "%s is sampled at precision %d, not %d: %s", event->name, got, asked,
               ebs_event_why_less_precise(event));
    return NULL;
}

static void report_limits(const ebs_event *event, ebs_notices *notices)
{
    if (event->kernel_hidden) {
        g_autofree char *advice = ebs_advice_for_kernel_samples();
        ebs_notice(notices, "%s user code only: %s", event->use.counting ? "counting" : "sampling",
                   advice);
    }
    g_autofree char *doubt = ebs_event_doubt(event);
    if (doubt)
        ebs_notice(notices, "%s: %s", event->name, doubt);
}

static bool can_become_clock(const ebs_event *event, const ebs_error *error)
{
    return !event->use.counting && event->attr.type == PERF_TYPE_HARDWARE &&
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
    event->attr.exclude_guest &= event->guests_named;
}

/* Keeps the events that open. If none does, the first stays, and the error is its own. */
static ebs_error *keep_usable(const ebs_event_request *request, GPtrArray *events)
{
    g_autoptr(ebs_error) first_error = try_named(request, events->pdata[0]);
    for (guint i = events->len - 1; i > 0; i--) {
        g_autoptr(ebs_error) error = try_named(request, events->pdata[i]);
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
    if (!first->cpus || request->pmu || g_str_has_prefix(request->name, first->pmu))
        return NULL;
    for (guint i = 0; i < ebs_core_pmus()->len; i++) {
        const ebs_core_pmu *core = &g_array_index(ebs_core_pmus(), ebs_core_pmu, i);
        if (g_ptr_array_find_with_equal_func(events, core->name, is_on_pmu, NULL))
            continue;
        g_autofree char *cause =
            g_strdup_printf("the %s cores (CPUs %s) do not have it", core->name, core->cpus);
        if (request->strict)
            return unusable(request, request->name, ENOENT, cause);
        ebs_notice(notices, "%s is not %s everywhere: %s", request->name,
                   request->use.counting ? "counted" : "sampled", cause);
    }
    return NULL;
}

static ebs_error *substitute(const ebs_event_request *request, ebs_event *event,
                             ebs_notices *notices)
{
    become_clock(event);
    EBS_TRY(try_named(request, event));
    ebs_notice(notices, "this machine has no hardware PMU, so %s is sampled for cycles",
               event->name);
    return NULL;
}

/* With a code, the name is a label, but keeps its modifiers. */
static char *spelling_of(const ebs_event_request *request)
{
    if (!request->code)
        return g_strdup(request->probe ? request->probe : request->name);
    const char *modifiers = strchr(request->name, ':');
    return g_strdup_printf("cpu/%s,name=%s/%s", request->code, request->name,
                           modifiers ? modifiers : "");
}

static ebs_error *encode(const ebs_event_request *request, GPtrArray *found)
{
    if (request->code && ebs_core_pmus()->len == 0) {
        g_autofree char *advice = ebs_advice_for_missing_pmu();
        return unusable(request, request->name, ENOENT, advice);
    }
    g_autofree char *spelling = spelling_of(request);
    EBS_TRY(ebs_event_encode_as(spelling, request->probe ? request->name : spelling, found));
    for (guint i = found->len; i-- > 0;) {
        ebs_event *event = found->pdata[i];
        g_free(event->requested);
        event->requested = g_strdup(request->name);
        if (request->probe) {
            g_free(event->name);
            event->name = g_strdup(request->name);
            event->is_probe = true;
        }
        if (request->pmu && event->cpus && !g_str_equal(event->pmu, request->pmu))
            g_ptr_array_remove_index(found, i);
    }
    if (found->len)
        return NULL;
    g_autofree char *cause = g_strdup_printf("this machine has it on no %s cores", request->pmu);
    return unusable(request, request->name, ENOENT, cause);
}

static ebs_error *resolve_name(const ebs_event_request *request, GPtrArray *events,
                               ebs_notices *notices)
{
    g_autoptr(GPtrArray) found = ebs_events_new();
    EBS_TRY(encode(request, found));
    g_autoptr(ebs_error) error = keep_usable(request, found);
    if (error && !can_become_clock(found->pdata[0], error))
        return g_steal_pointer(&error);
    if (error && request->strict)
        return ebs_error_append(g_steal_pointer(&error), " (--strict forbids the substitute)");
    if (error)
        EBS_TRY(substitute(request, found->pdata[0], notices));
    EBS_TRY(report_missing_cores(request, found, notices));
    for (guint i = 0; i < found->len; i++)
        EBS_TRY(report_precision(request, found->pdata[i], notices));
    while (found->len) {
        report_limits(found->pdata[0], notices);
        g_ptr_array_add(events, g_ptr_array_steal_index(found, 0));
    }
    return NULL;
}

/* Adds the event if the PMU gives its addresses. */
static void add_if_addressed(ebs_event_request request, const char *name, const char *code,
                             GPtrArray *events, ebs_notices *notices)
{
    request.name = name;
    request.code = code;
    request.precise = code ? EBS_PRECISE_BEST : EBS_PRECISE_UNSET;
    request.has_rivals = true;
    g_autoptr(GPtrArray) found = ebs_events_new();
    g_autoptr(ebs_notices) said = ebs_notices_new();
    ebs_error_free(resolve_name(&request, found, said));
    if (!found->len || ((ebs_event *)found->pdata[0])->addresses != EBS_ADDRESSES_FROM_PMU)
        return;
    g_ptr_array_extend_and_steal(events, g_steal_pointer(&found));
    for (guint i = 0; i < said->len; i++)
        ebs_notice(notices, "%s", (const char *)said->pdata[i]);
}

static const char *why_no_memory_sampling(void)
{
    if (ebs_core_pmus()->len == 0)
        return "this machine has no hardware PMU";
    if (ebs_sysfs_pmu_type("ibs_op") >= 0)
        return "AMD's IBS needs Linux 6.1 for addresses, 6.2 to follow a process, and 6.14 or "
               "root to do without kernel code";
    return "this PMU offers neither PEBS nor IBS";
}

/* Loads that hit in the first-level cache would crowd out the slow ones, hence the 30 cycles. */
static ebs_error *resolve_memory_accesses(ebs_event_request request, GPtrArray *events,
                                          ebs_notices *notices)
{
    g_autoptr(GPtrArray) found = ebs_events_new();
    add_if_addressed(request, "mem-loads", "mem-loads,ldlat=30", found, notices);
    if (found->len)
        add_if_addressed(request, "mem-stores", "mem-stores", found, notices);
    else
        add_if_addressed(request, "ibs_op//", NULL, found, notices);
    if (!found->len && request.strict)
        return ebs_error_append(unusable(&request, request.name, ENOENT, why_no_memory_sampling()),
                                " (--strict forbids the timer as a substitute)");
    if (!found->len) {
        request.name = "cpu-clock";
        EBS_TRY(resolve_name(&request, found, notices));
        ebs_notice(notices, "%s, so addresses come from cpu-clock's registers, with no latency",
                   why_no_memory_sampling());
    }
    for (guint i = 0; i < found->len; i++) {
        ebs_event *event = found->pdata[i];
        g_free(event->requested);
        event->requested = g_strdup(EBS_MEMORY_ACCESSES);
    }
    g_ptr_array_extend_and_steal(events, g_steal_pointer(&found));
    return NULL;
}

ebs_error *ebs_event_resolve(const ebs_event_request *request, GPtrArray *events,
                             ebs_notices *notices)
{
    if (g_ascii_strcasecmp(request->name, EBS_MEMORY_ACCESSES) != 0)
        return resolve_name(request, events, notices);
    if (request->use.counting || !request->use.addresses)
        return ebs_error_usage("the event " EBS_MEMORY_ACCESSES " is for sampling data addresses; "
                               "use it with `ebs run --addresses`");
    return resolve_memory_accesses(*request, events, notices);
}
