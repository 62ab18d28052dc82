#include "engine/live/hotplug.h"

#include "base/each.h"
#include "base/units.h"
#include "pmu/counter.h"

#define CLOCK_SLACK_NS (20 * EBS_MS)

/* A group of whole CPUs that is never turned off: its time stands still only once detached. */
static const ebs_generation *find_witness(const ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->current->cpu_wide && group->current->cgroup_fd < 0 &&
            group->role != EBS_GROUP_SAMPLES)
            return group->current;
    return NULL;
}

/* Such a CPU still has its events, and need not be interrupted to be asked. */
static bool has_just_sampled(const ebs_counters *counters, int cpu)
{
    const ebs_cpu_ring *ring = counters->rings->by_cpu[EBS_SAMPLE_RING][cpu];
    return ring && counters->plan->target == EBS_TARGET_MACHINE &&
           ebs_ring_now_ns() - ring->last_ns < CLOCK_SLACK_NS;
}

int64_t ebs_hotplug_reopen(ebs_cpu_watch *watch, ebs_counters *counters, int cpu)
{
    const ebs_generation *witness = find_witness(counters);
    if (!witness || (watch->checked_ns && has_just_sampled(counters, cpu)))
        return 0;
    ebs_cpu_watch before = *watch;
    *watch = (ebs_cpu_watch){ebs_ring_now_ns(), ebs_generation_enabled_ns(witness, cpu)};
    int64_t recorded_until_ns =
        before.checked_ns + (int64_t)(watch->enabled_ns - before.enabled_ns);
    bool is_detached = before.checked_ns &&
                       watch->checked_ns - recorded_until_ns > CLOCK_SLACK_NS &&
                       ebs_generation_enabled_ns(witness, cpu) == watch->enabled_ns;
    struct perf_event_attr dummy = ebs_counter_dummy();
    if (!is_detached || ebs_counter_probe(&dummy, -1, cpu) != 0)
        return 0;
    ebs_counters_reopen(counters, cpu);
    *watch = (ebs_cpu_watch){ebs_ring_now_ns(), ebs_generation_enabled_ns(witness, cpu)};
    return recorded_until_ns;
}
