#include "pmu/sample_fields.h"

#include "pmu/counter.h"
#include "pmu/cpu.h"
#include "pmu/uprobes.h"

/* Intel's event codes. Those of retired loads and stores have had addresses since Haswell. */
enum {
    LATENCY_SAMPLING = 0xcd,
    FIRST_MEMORY_RETIRED = 0xd0,
    LAST_MEMORY_RETIRED = 0xd4,
};

bool ebs_event_is_memory_access(const ebs_event *event)
{
    uint8_t code = (uint8_t)event->attr.config;
    return event->pmu && event->attr.type >= PERF_TYPE_RAW && ebs_core_pmu_named(event->pmu) &&
           (code == LATENCY_SAMPLING ||
            (code >= FIRST_MEMORY_RETIRED && code <= LAST_MEMORY_RETIRED)) &&
           ebs_cpu_is_intel();
}

static bool is_page_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static ebs_address_method address_source(const ebs_event *event)
{
    if (event->kind == EBS_EVENT_SOFTWARE)
        return is_page_fault(&event->attr) ? EBS_ADDRESSES_FROM_FAULTS : EBS_NO_ADDRESSES;
    if (ebs_event_uses_ibs(event)) /* the kernel has decoded its loads and stores since 6.1 */
        return !g_str_equal(event->pmu, "ibs_fetch") && ebs_kernel_is_at_least(6, 1)
                   ? EBS_ADDRESSES_FROM_PMU
                   : EBS_NO_ADDRESSES;
    /* A precise sample's registers may be those of a later instruction than its own. */
    if (event->attr.precise_ip)
        return ebs_event_is_memory_access(event) ? EBS_ADDRESSES_FROM_PMU : EBS_NO_ADDRESSES;
    return event->use.registers ? EBS_ADDRESSES_FROM_REGISTERS : EBS_NO_ADDRESSES;
}

void ebs_event_set_sample_fields(ebs_event *event)
{
    static const uint64_t fields[] = {
        [EBS_ADDRESSES_FROM_FAULTS] = PERF_SAMPLE_ADDR,
        [EBS_ADDRESSES_FROM_PMU] = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT,
        [EBS_ADDRESSES_FROM_REGISTERS] = PERF_SAMPLE_REGS_USER,
    };
    struct perf_event_attr *attr = &event->attr;
    event->addresses = event->use.addresses ? address_source(event) : EBS_NO_ADDRESSES;
    attr->sample_type = fields[event->addresses];
    if (event->is_probe) {
        attr->sample_type |= ebs_uprobe_sample_fields();
        attr->read_format = EBS_READ_FORMAT; /* for the decoder, which passes over the reading */
    }
    attr->sample_regs_user = attr->sample_type & PERF_SAMPLE_REGS_USER ? event->use.registers : 0;
    attr->branch_sample_type = 0;
    if (!event->use.branches || event->kind != EBS_EVENT_HARDWARE)
        return;
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY |
                               (attr->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER) |
                               (attr->exclude_kernel ? 0 : PERF_SAMPLE_BRANCH_KERNEL);
}
