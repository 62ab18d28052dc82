#include "pmu/event.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pmu/cpu.h"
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
    /* Intel's codes, as umask and event. */
    FIRST_TOPDOWN_FRACTION = 0x8000,
    LAST_TOPDOWN_FRACTION = 0x8700,
    LOAD_LATENCY = 0x01cd,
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

static bool has_ibs(void)
{
    return ebs_sysfs_pmu_type("ibs_op") >= 0;
}

/* On AMD the kernel hands a precise event to IBS. */
bool ebs_event_uses_ibs(const ebs_event *event)
{
    return (event->pmu && g_str_has_prefix(event->pmu, "ibs_")) ||
           (event->attr.precise_ip && has_ibs());
}

/* Until Linux 6.15, Intel's interrupt handler starts the next period before it writes the sample.
 */
bool ebs_event_reports_next_period(const ebs_event *event)
{
    if (event->kind != EBS_EVENT_HARDWARE)
        return event->kind == EBS_EVENT_SOFTWARE;
    return !event->attr.precise_ip && ebs_cpu_is_intel() && !ebs_kernel_is_at_least(6, 15);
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
    if (event->kind == EBS_EVENT_HARDWARE && ebs_event_uses_ibs(event)) {
        event->period_step = IBS_STEP;
        event->default_period -= event->default_period % IBS_STEP;
        event->lowest_period = MAX(event->lowest_period / IBS_STEP * IBS_STEP, IBS_LOWEST_PERIOD);
    }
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

/* Intel's top-down fractions are read through the slots counter. Load latency on Sapphire Rapids
 * and its kin gives a wrong memory level unless another event counts beside it. */
static const char *leader_name(const ebs_event *event)
{
    uint16_t code = (uint16_t)event->attr.config;
    if (!event->pmu || event->attr.type < PERF_TYPE_RAW)
        return NULL;
    if (code >= FIRST_TOPDOWN_FRACTION && code <= LAST_TOPDOWN_FRACTION && !(code & 0xff))
        return "slots";
    if (code == LOAD_LATENCY && event->attr.sample_type & PERF_SAMPLE_DATA_SRC)
        return "mem-loads-aux";
    return NULL;
}

ebs_event *ebs_event_new_leader(const ebs_event *event)
{
    const char *name = leader_name(event);
    struct perf_event_attr attr = ebs_attr_for_counting(event->attr);
    attr.config = attr.config1 = attr.config2 = 0;
    g_autoptr(ebs_error) unlisted = name ? ebs_sysfs_apply_terms(event->pmu, name, &attr) : NULL;
    if (!name || unlisted)
        return NULL;
    ebs_event leader = {
        .name = event->cpus ? g_strdup_printf("%s/%s/", event->pmu, name) : g_strdup(name),
        .requested = g_strdup(name),
        .cpus = g_strdup(event->cpus),
        .pmu = g_strdup(event->pmu),
        .kind = EBS_EVENT_HARDWARE,
        .attr = attr,
        .use = event->use,
        .kernel_hidden = event->kernel_hidden,
        .precise_asked = EBS_PRECISE_UNSET,
    };
    ebs_event_set_periods(&leader);
    return g_memdup2(&leader, sizeof leader);
}
