#include "pmu/attribute.h"

#include "pmu/record.h"
#include "pmu/ring.h"

struct perf_event_attr ebs_attr_for_ring(struct perf_event_attr attr)
{
    attr.sample_type |= EBS_TRACE_FIELDS;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = EBS_RING_CLOCK;
    return attr;
}

struct perf_event_attr ebs_attr_for_sampling(struct perf_event_attr attr, const ebs_event_use *use,
                                             uint64_t period, uint64_t rate)
{
    attr.sample_type |= EBS_SAMPLE_FIELDS;
    if (period) {
        /* With PERF_SAMPLE_PERIOD too, a software event would be sampled every time. */
        attr.sample_period = period;
    } else {
        attr.freq = 1;
        attr.sample_freq = rate;
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    if (use->call_chain) {
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr.exclude_callchain_kernel = attr.exclude_kernel;
    }
    if (use->stack_bytes) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user |= use->registers;
        attr.sample_stack_user = use->stack_bytes;
    }
    bool is_clock = attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK;
    attr.exclude_idle |= is_clock && use->system_wide;
    return ebs_attr_for_ring(attr);
}

struct perf_event_attr ebs_attr_for_counting(struct perf_event_attr attr)
{
    attr.precise_ip = 0;
    attr.sample_type &= PERF_SAMPLE_READ | PERF_SAMPLE_TID; /* see ebs_uprobe_sample_fields */
    attr.branch_sample_type = attr.sample_regs_user = 0;
    return attr;
}
