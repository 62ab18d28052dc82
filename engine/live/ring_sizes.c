#include "engine/live/ring_sizes.h"

#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "pmu/limits.h"

#define BURST_BYTES (128 * EBS_MIB) /* on all CPUs together, for events that record every hit */
#define SAMPLE_SECONDS 0.12         /* what a ring of samples should hold */

enum {
    PLAIN_RECORD = 48,
    CHAIN_AND_REGISTERS = 800,
    /* Guesses, in samples a second, for events whose rate is not known beforehand. */
    FIXED_EVENT_RATE = 4000,
    SMALL_PERIOD = 50,
    SMALL_PERIOD_RATE = 20000,
    SWITCH_RATE = 4000,
    HIGH_RATE = 10000,
    BURST_RECORDS = 10000,
    MANY_CPUS = 8,
    SMALLEST_RING = 16 * 1024,
};

static double expected_rate(const ebs_plan *plan)
{
    double rate = plan->switch_stacks ? SWITCH_RATE : 0;
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (planned->calibrated)
            rate += plan->rate;
        else if (planned->event->kind == EBS_EVENT_CLOCK)
            rate += (double)EBS_SECOND / (double)planned->period;
        else
            rate += planned->period < SMALL_PERIOD ? SMALL_PERIOD_RATE : FIXED_EVENT_RATE;
    }
    return rate;
}

/* A rare probe's hits may all come within a millisecond, faster than any collector. */
static bool records_every_hit(const ebs_plan *plan)
{
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->event->attr.type == PERF_TYPE_TRACEPOINT && planned->period == 1)
            return true;
    return false;
}

static bool copies_stack(const ebs_plan *plan)
{
    return plan->stacks == EBS_STACKS_AUTO || plan->stacks == EBS_STACKS_DWARF;
}

static size_t power_of_two_from(double bytes, size_t least, size_t most)
{
    size_t size = least;
    while ((double)size < bytes && size < most)
        size *= 2;
    return size;
}

static size_t smallest_ring(void)
{
    return MAX(SMALLEST_RING, (size_t)getpagesize());
}

size_t ebs_ring_size(const ebs_ring_sizes *sizes, const ebs_plan *plan, ebs_ring_kind kind, int cpu)
{
    size_t size = sizes->bytes[kind];
    if (!size || (kind == EBS_SAMPLE_RING && !hwloc_bitmap_isset(plan->cpus, (unsigned)cpu)))
        return 0;
    /* A rank that is bound to a few CPUs of many seldom runs on the others. */
    bool is_remote = !ebs_plan_is_cpu_wide(plan, kind) &&
                     hwloc_bitmap_weight(plan->online) > MANY_CPUS &&
                     !hwloc_bitmap_isset(plan->available, (unsigned)cpu) &&
                     hwloc_bitmap_intersects(plan->available, plan->cpus);
    size_t least = kind == EBS_SAMPLE_RING ? 256 * EBS_KIB : MAX(32 * EBS_KIB, smallest_ring());
    return is_remote ? MIN(size, MAX(size / 16, least)) : size;
}

static size_t total_bytes(const ebs_ring_sizes *sizes, const ebs_plan *plan)
{
    size_t total = 0;
    EBS_EACH_CPU(cpu, plan->online) {
        for (int kind = 0; kind < EBS_RING_KINDS; kind++) {
            size_t size = ebs_ring_size(sizes, plan, (ebs_ring_kind)kind, cpu);
            total += size ? size + (size_t)getpagesize() : 0;
        }
    }
    return total;
}

bool ebs_ring_sizes_shrink(ebs_ring_sizes *sizes)
{
    size_t *largest = &sizes->bytes[EBS_RING_KINDS - 1];
    for (size_t *size = largest; size-- > sizes->bytes;)
        if (*size > *largest)
            largest = size;
    if (*largest <= smallest_ring())
        return false;
    *largest /= 2;
    sizes->limited = true;
    return true;
}

ebs_ring_sizes ebs_ring_sizes_choose(const ebs_plan *plan)
{
    int cpus = hwloc_bitmap_weight(plan->online);
    double rate = expected_rate(plan);
    size_t record = PLAIN_RECORD + (plan->stacks == EBS_STACKS_NONE ? 0 : CHAIN_AND_REGISTERS) +
                    (copies_stack(plan) ? EBS_LARGEST_COPY : 0);
    size_t most = (cpus > MANY_CPUS ? 4 : rate >= HIGH_RATE ? 16 : 8) * EBS_MIB;

    ebs_ring_sizes sizes = {.bytes[EBS_MAPPING_RING] = 256 * EBS_KIB};
    if (rate > 0)
        sizes.bytes[EBS_SAMPLE_RING] = power_of_two_from(
            rate * (double)record * SAMPLE_SECONDS, (copies_stack(plan) ? 2 : 1) * EBS_MIB, most);
    size_t *samples = &sizes.bytes[EBS_SAMPLE_RING];
    sizes.for_bursts = records_every_hit(plan);
    while (sizes.for_bursts && *samples < BURST_RECORDS * record &&
           2 * *samples * (size_t)hwloc_bitmap_weight(plan->cpus) <= BURST_BYTES)
        *samples *= 2;
    if (plan->switches)
        sizes.bytes[EBS_SWITCH_RING] =
            (cpus > MANY_CPUS ? 1 : 2) * (plan->waking ? 2 : 1) * EBS_MIB;
    size_t limit = ebs_limit_ring_bytes();
    while (total_bytes(&sizes, plan) > limit && ebs_ring_sizes_shrink(&sizes))
        ;
    return sizes;
}

size_t ebs_smaller_copy(size_t copy)
{
    return copy == EBS_LARGEST_COPY ? 32 * EBS_KIB : copy > EBS_SMALLEST_COPY ? copy / 2 : 0;
}

size_t ebs_ring_copy_for(const ebs_ring_sizes *sizes, const ebs_plan *plan, double seconds)
{
    enum {
        FEWEST_RECORDS = 6
    };
    double records = MAX(expected_rate(plan) * seconds, FEWEST_RECORDS);
    size_t copy = copies_stack(plan) ? EBS_LARGEST_COPY : 0;
    while (copy &&
           records * (double)(copy + CHAIN_AND_REGISTERS) > (double)sizes->bytes[EBS_SAMPLE_RING])
        copy = ebs_smaller_copy(copy);
    return copy;
}
