#include "pmu/group_trial.h"

#include <errno.h>
#include <hwloc.h>
#include <sched.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "pmu/counter.h"
#include "pmu/limits.h"
#include "pmu/sysfs.h"
#include "pmu/tracepoint.h"

/* An online CPU that has the event's PMU. */
static int cpu_for(const ebs_event *event)
{
    if (!event->cpus)
        return MAX(sched_getcpu(), 0);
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

struct perf_event_attr ebs_event_trial_attr(const ebs_event *event, uint64_t period, uint64_t rate)
{
    return event->use.counting ? ebs_attr_for_counting(event->attr)
                               : ebs_attr_for_sampling(event->attr, &event->use, period, rate);
}

/* The members of a group must keep time by one clock. */
static struct perf_event_attr counter_beside(const ebs_event *event, struct perf_event_attr attr)
{
    return event->use.counting ? attr : ebs_attr_for_ring(attr);
}

static void add_member(GArray *group, const ebs_event *event, uint64_t period, uint64_t rate)
{
    struct perf_event_attr attr = ebs_event_trial_attr(event, period, rate);
    g_autoptr(ebs_event) leader = ebs_event_new_leader(event);
    const struct perf_event_attr *first = (const struct perf_event_attr *)group->data;
    if (leader && (!group->len || first->config != leader->attr.config)) {
        struct perf_event_attr leading = counter_beside(event, leader->attr);
        g_array_prepend_val(group, leading);
    }
    g_array_append_val(group, attr);
}

/* Without this, each tracepoint would cost a slow close after its trial, and one after the run. */
static void linger(const ebs_event *event)
{
    struct perf_event_attr idle = ebs_attr_for_counting(event->attr);
    idle.disabled = 1;
    ebs_autoclose int fd = ebs_counter_open(&idle, 0, -1, -1);
    ebs_tracepoint_linger(fd);
}

/* The kernel checks at open that a group fits an empty PMU. It leaves disabled members out of that
 * check, so only the leader is disabled. Returns 0 or errno. */
static int open_group(const GArray *group, const ebs_event *place)
{
    g_autofree int *fds = g_new(int, group->len);
    pid_t tid = place->use.system_wide ? -1 : 0;
    int cpu = cpu_for(place), errnum = 0;
    guint opened = 0;
    EBS_EACH(struct perf_event_attr, attr, group) {
        attr->inherit = tid != -1;
        attr->disabled = opened == 0;
        attr->enable_on_exec = opened == 0 && group->len > 1;
        fds[opened] = ebs_counter_open(attr, tid, cpu, opened ? fds[0] : -1);
        if (fds[opened] < 0) {
            errnum = -fds[opened];
            break;
        }
        opened++;
    }
    if (opened && place->attr.type == PERF_TYPE_TRACEPOINT && !place->is_probe)
        linger(place);
    while (opened > 0)
        close(fds[--opened]);
    return errnum;
}

int ebs_event_probe(const ebs_event *event, uint64_t period, uint64_t rate)
{
    g_autoptr(GArray) group = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr));
    add_member(group, event, period, rate);
    return open_group(group, event);
}

/* A group that needs the NMI watchdog's counter opens and then never runs, so one more cycles event
 * stands in for the watchdog. */
static void add_watchdog(GArray *group, const ebs_event *beside)
{
    const ebs_core_pmu *core = beside->cpus ? ebs_core_pmu_named(beside->pmu) : NULL;
    struct perf_event_attr cycles = {
        .config = core ? (uint64_t)core->type << EBS_PMU_TYPE_SHIFT : 0,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .exclude_guest = 1,
    };
    cycles = counter_beside(beside, cycles);
    g_array_append_val(group, cycles);
}

bool ebs_events_form_group(const ebs_event *const *events, size_t count)
{
    g_autoptr(GArray) group = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr));
    for (size_t i = 0; i < count; i++) {
        if (g_strcmp0(events[i]->cpus, events[0]->cpus) != 0)
            return false;
        add_member(group, events[i], events[i]->default_period, 0);
    }
    if (count > 1 && events[0]->pmu && ebs_limit_watchdog_holds_counter())
        add_watchdog(group, events[0]);
    return open_group(group, events[0]) == 0;
}

bool ebs_events_fit_together(const ebs_event *const *events, size_t count, bool system_wide)
{
    g_autofree ebs_event *counters = g_new(ebs_event, count);
    g_autofree const ebs_event **members = g_new(const ebs_event *, count);
    for (size_t i = 0; i < count; i++) {
        counters[i] = *events[i];
        counters[i].attr = ebs_attr_for_counting(events[i]->attr);
        counters[i].use = (ebs_event_use){.counting = true, .system_wide = system_wide};
        members[i] = &counters[i];
    }
    return ebs_events_form_group(members, count);
}
