#include "pmu/event.h"

#include <errno.h>
#include <hwloc.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmu/advice.h"
#include "pmu/counter.h"
#include "pmu/limits.h"
#include "pmu/sysfs.h"

enum {
    CLOCK_PERIOD = 996173, /* a prime near 1 ms that is out of step with a 1 ms loop */
    CYCLES_PERIOD = 2000003,
    HARDWARE_PERIOD = 100003,
    FAULTS_PERIOD = 101,
    LOWEST_CLOCK_PERIOD = 10000, /* the kernel's timer goes no lower */
    LOWEST_CYCLES_PERIOD = 10007,
    LOWEST_HARDWARE_PERIOD = 7,
    IBS_STEP = 16,
    IBS_LOWEST_PERIOD = 0x90,
    IBS_PRECISION = 2,
    CGROUP_SWITCHES = 11,
};

void ebs_event_free(ebs_event *event)
{
    if (!event)
        return;
    g_free(event->name);
    g_free(event->requested);
    g_free(event->cpus);
    g_free(event->pmu);
    g_free(event);
}

GPtrArray *ebs_events_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_free);
}

char *ebs_event_encoding(const ebs_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "type=%u,config=0x%" PRIx64, attr->type, (uint64_t)attr->config);
    if (attr->config1)
        g_string_append_printf(text, ",config1=0x%" PRIx64, (uint64_t)attr->config1);
    if (attr->config2)
        g_string_append_printf(text, ",config2=0x%" PRIx64, (uint64_t)attr->config2);
    return g_string_free(text, FALSE);
}

static bool is_generic(const ebs_event *event, uint32_t id)
{
    return event->attr.type == PERF_TYPE_HARDWARE && (uint32_t)event->attr.config == id;
}

static bool is_software(const ebs_event *event, uint64_t id)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == id;
}

static bool is_refusal(int errnum)
{
    return errnum == EACCES || errnum == EPERM;
}

static bool has_ibs(void)
{
    return ebs_sysfs_pmu_type("ibs_op") >= 0;
}

/* On AMD the kernel hands a precise event to Instruction-Based Sampling. */
static bool uses_ibs(const ebs_event *event)
{
    return (event->pmu && g_str_has_prefix(event->pmu, "ibs_")) ||
           (event->attr.precise_ip && has_ibs());
}

void ebs_event_set_periods(ebs_event *event)
{
    event->period_step = event->default_period = event->lowest_period = 1;
    if (event->kind == EBS_EVENT_CLOCK) {
        event->default_period = CLOCK_PERIOD;
        event->lowest_period = LOWEST_CLOCK_PERIOD;
    } else if (is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
               is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN)) {
        event->default_period = FAULTS_PERIOD;
    } else if (is_generic(event, PERF_COUNT_HW_CPU_CYCLES) ||
               is_generic(event, PERF_COUNT_HW_REF_CPU_CYCLES) ||
               is_generic(event, PERF_COUNT_HW_INSTRUCTIONS)) {
        event->default_period = CYCLES_PERIOD;
        event->lowest_period = LOWEST_CYCLES_PERIOD;
    } else if (event->kind == EBS_EVENT_HARDWARE) {
        event->default_period = HARDWARE_PERIOD;
        event->lowest_period = LOWEST_HARDWARE_PERIOD;
    }
    if (event->kind == EBS_EVENT_HARDWARE && uses_ibs(event)) {
        event->period_step = IBS_STEP;
        event->default_period -= event->default_period % IBS_STEP;
        event->lowest_period = MAX(event->lowest_period / IBS_STEP * IBS_STEP, IBS_LOWEST_PERIOD);
    }
}

/* An online CPU that has the event's PMU, or -1 where any will do. */
static int cpu_for(const ebs_event *event, bool system_wide)
{
    if (!event->cpus)
        return system_wide ? MAX(sched_getcpu(), 0) : -1;
    g_autofree char *online_text = ebs_system_text("/sys/devices/system/cpu/online");
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc(), online = hwloc_bitmap_alloc_full();
    hwloc_bitmap_list_sscanf(cpus, event->cpus);
    if (online_text)
        hwloc_bitmap_list_sscanf(online, online_text);
    if (hwloc_bitmap_intersects(cpus, online))
        hwloc_bitmap_and(cpus, cpus, online);
    int cpu = hwloc_bitmap_first(cpus);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(online);
    return cpu;
}

static struct perf_event_attr sampling_attr(const ebs_event *event)
{
    struct perf_event_attr attr = event->attr;
    attr.sample_period = CYCLES_PERIOD - CYCLES_PERIOD % IBS_STEP;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    return attr;
}

static int probe(const ebs_event *event, bool system_wide)
{
    struct perf_event_attr attr = sampling_attr(event);
    return ebs_counter_probe(&attr, system_wide ? -1 : 0, cpu_for(event, system_wide));
}

/* Tries the event as it is, then in the forms that particular PMUs and kernels insist on. */
static int probe_forms(ebs_event *event, bool system_wide)
{
    struct perf_event_attr plain = event->attr;
    int errnum = probe(event, system_wide);
    if (!errnum || is_refusal(errnum) || event->kind != EBS_EVENT_HARDWARE || !event->pmu)
        return errnum;
    if (uses_ibs(event)) /* tells user from kernel code only in software, from Linux 6.14 */
        ebs_error_free(ebs_sysfs_apply_terms("ibs_op", "swfilt", &event->attr));
    else if (errnum == EOPNOTSUPP && !plain.exclude_host) /* Apple's cannot count in guests */
        event->attr.exclude_guest = 1;
    else if (event->cpus && (plain.type == PERF_TYPE_HARDWARE || plain.type == PERF_TYPE_HW_CACHE))
        event->attr.config = (uint32_t)plain.config; /* before Linux 6.6 Arm goes by the CPU */
    if (memcmp(&plain, &event->attr, sizeof plain) != 0 && !probe(event, system_wide))
        return 0;
    event->attr = plain;
    return errnum;
}

static int probe_levels(ebs_event *event, bool system_wide)
{
    int errnum = probe_forms(event, system_wide);
    if (!is_refusal(errnum) || event->levels_named || event->kernel_hidden)
        return errnum;
    event->attr.exclude_kernel = event->attr.exclude_hv = 1;
    event->kernel_hidden = true;
    return probe_forms(event, system_wide);
}

/* Most PMUs accept any precision and ignore it, so only what sysfs promises is tried. */
int ebs_event_best_precision(const ebs_event *event)
{
    if (event->kind != EBS_EVENT_HARDWARE || !event->pmu)
        return 0;
    g_autofree char *text = ebs_sysfs_pmu_text(event->pmu, "caps", "max_precise");
    int promised = text ? (int)strtol(text, NULL, 10) : 0;
    return CLAMP(promised, has_ibs() ? IBS_PRECISION : 0, 3);
}

static int probe_precisions(ebs_event *event, bool system_wide)
{
    int level =
        event->precise_asked > 0 ? MIN(event->precise_asked, ebs_event_best_precision(event)) : 0;
    for (;; level--) {
        event->attr.precise_ip = (unsigned)level;
        int errnum = probe_levels(event, system_wide);
        if (!errnum || level == 0)
            return errnum;
    }
}

static ebs_error *unusable(int errnum, const char *advice)
{
    ebs_error *error = ebs_error_usage("%s", advice);
    error->errnum = errnum;
    return error;
}

static bool happens_in_kernel_only(const ebs_event *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT) /* system calls are charged to their caller */
        return !g_str_has_prefix(event->name, "syscalls:") &&
               !g_str_has_prefix(event->name, "probe_") && !g_str_has_prefix(event->name, "sdt_") &&
               !g_str_has_prefix(event->name, "uprobes:");
    return is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS) || is_software(event, CGROUP_SWITCHES);
}

static ebs_error *refuse_silent_event(const ebs_event *event)
{
    if (!event->attr.exclude_kernel || !happens_in_kernel_only(event))
        return NULL;
    g_autofree char *remedy =
        event->kernel_hidden ? ebs_advice_for_kernel_samples() : g_strdup("leave out :u");
    g_autofree char *advice = g_strdup_printf(
        "it happens in kernel code only, so it would give no sample: %s%s", remedy,
        event->attr.type == PERF_TYPE_SOFTWARE ? " (`ebs switches` needs no event)" : "");
    return unusable(event->kernel_hidden ? EACCES : EINVAL, advice);
}

ebs_error *ebs_event_try(ebs_event *event, bool system_wide)
{
    int errnum = probe_precisions(event, system_wide);
    if (errnum) {
        struct perf_event_attr attr = sampling_attr(event);
        g_autofree char *advice = ebs_advice_for_open(&attr, system_wide ? -1 : 0, errnum);
        return unusable(errnum, advice);
    }
    ebs_event_set_periods(event);
    return refuse_silent_event(event);
}

const char *ebs_event_why_less_precise(const ebs_event *event)
{
    if (event->kind == EBS_EVENT_CLOCK)
        return "a timer's samples cannot be precise";
    if (ebs_event_best_precision(event) == 0)
        return "this machine has no precise sampling";
    if (!has_ibs())
        return "the CPU has no more for this event";
    if (event->attr.precise_ip)
        return "AMD's IBS has no more";
    return "AMD's IBS takes only cycles and r0c1; it needs Linux 6.2 to follow a process, and "
           "6.14 to leave out kernel code";
}

/* An Arm PMU opens any number, but sysfs lists the common events that the core implements. */
char *ebs_event_doubt(const ebs_event *event)
{
    uint64_t code = event->attr.config;
    if (!event->pmu || !g_str_has_prefix(event->pmu, "armv") || event->attr.type < PERF_TYPE_RAW ||
        code == 0 || code >= EBS_ARM_COMMON_EVENTS)
        return NULL;
    g_auto(GStrv) listed = ebs_sysfs_events(event->pmu);
    for (char **name = listed; *name; name++) {
        struct perf_event_attr attr = {0};
        g_autoptr(ebs_error) error = ebs_sysfs_apply_terms(event->pmu, *name, &attr);
        if (!error && attr.config == code)
            return NULL;
    }
    return g_strdup("it opens, but the CPU does not list it as implemented, so it may never count");
}

/* The kernel checks at open that a group fits an empty PMU; it leaves disabled members out of
 * that check, so only the leader is disabled. */
static bool fit_empty_pmu(const ebs_event *const *events, size_t count, bool system_wide)
{
    g_autofree int *fds = g_new(int, count);
    size_t opened = 0;
    for (; opened < count; opened++) {
        if (g_strcmp0(events[opened]->cpus, events[0]->cpus) != 0)
            break;
        struct perf_event_attr attr = sampling_attr(events[opened]);
        attr.disabled = opened == 0;
        attr.enable_on_exec = opened == 0;
        fds[opened] = ebs_counter_open(&attr, system_wide ? -1 : 0, cpu_for(events[0], system_wide),
                                       opened ? fds[0] : -1);
        if (fds[opened] < 0)
            break;
    }
    for (size_t i = opened; i > 0; i--)
        close(fds[i - 1]);
    return opened == count;
}

/* A group that needs the NMI watchdog's counter opens and then never runs, so one more cycles event
 * stands in for the watchdog. */
bool ebs_events_fit_together(const ebs_event *const *events, size_t count, bool system_wide)
{
    if (count < 2 || !events[0]->pmu || !ebs_limit_watchdog_holds_counter())
        return fit_empty_pmu(events, count, system_wide);
    const ebs_core_pmu *core = events[0]->cpus ? ebs_core_pmu_named(events[0]->pmu) : NULL;
    ebs_event watchdog = {.cpus = events[0]->cpus, .attr = {.exclude_kernel = 1, .exclude_hv = 1}};
    watchdog.attr.config = core ? (uint64_t)core->type << EBS_PMU_TYPE_SHIFT : 0;
    g_autofree const ebs_event **all = g_new(const ebs_event *, count + 1);
    memcpy(all, events, count * sizeof *all);
    all[count] = &watchdog;
    return fit_empty_pmu(all, count + 1, system_wide);
}
