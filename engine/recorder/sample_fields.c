#include "engine/recorder/sample_fields.h"

#define HAS(set, field) ((set)&EBS_FIELD_BIT(EBS_FIELD_##field))
#define BIT(field) EBS_FIELD_BIT(EBS_FIELD_##field)

static bool counts_faults(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

ebs_field_set ebs_fields_from_kernel(const struct perf_event_attr *attr)
{
    /* perf asks every event of a recording for the same fields, whether it can fill them or not. */
    bool in_software = attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT;
    uint64_t asked = attr->sample_type;
    ebs_field_set fields = attr->precise_ip && !in_software ? BIT(FLAGS) : 0;
    if (asked & PERF_SAMPLE_ADDR && (!in_software || counts_faults(attr)))
        fields |= BIT(DATA_ADDRESS) | BIT(ADDRESS_SOURCE);
    if (asked & PERF_SAMPLE_DATA_SRC && !in_software)
        fields |= BIT(DATA_SOURCE) | BIT(ACCESS);
    if (asked & PERF_SAMPLE_WEIGHT_TYPE && !in_software)
        fields |= BIT(LATENCY);
    if (asked & PERF_SAMPLE_BRANCH_STACK &&
        !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        fields |= BIT(BRANCHES);
    return fields;
}

static uint64_t access_of(union perf_mem_data_src source)
{
    return (source.mem_op & PERF_MEM_OP_LOAD ? EBS_ACCESS_LOAD : 0) |
           (source.mem_op & PERF_MEM_OP_STORE ? EBS_ACCESS_STORE : 0) |
           (source.mem_lock & PERF_MEM_LOCK_LOCKED ? EBS_ACCESS_LOCKED : 0);
}

/* IBS samples any instruction, and gives zeros for one that does not touch memory. */
static void take_access(ebs_sample_fields *fields, const ebs_recorded_event *event,
                        const ebs_decoded_sample *sample)
{
    if (HAS(event->fields, DATA_ADDRESS) && sample->address) {
        fields->present |= BIT(DATA_ADDRESS) | BIT(ADDRESS_SOURCE);
        fields->data_address = sample->address;
        fields->address_source = event->attr && counts_faults(g_bytes_get_data(event->attr, NULL))
                                     ? EBS_ADDRESS_FROM_FAULT
                                     : EBS_ADDRESS_FROM_PMU;
    }
    if (HAS(event->fields, DATA_SOURCE) && sample->data_source) {
        fields->data_source = sample->data_source;
        fields->access = access_of((union perf_mem_data_src){sample->data_source});
        fields->present |= BIT(DATA_SOURCE) | (fields->access ? BIT(ACCESS) : 0);
    }
    if (HAS(event->fields, LATENCY) && sample->latency) {
        fields->present |= BIT(LATENCY);
        fields->latency = sample->latency;
    }
}

static uint8_t flags_of(const struct perf_branch_entry *entry)
{
    return (entry->mispred ? EBS_BRANCH_MISPREDICTED : 0) |
           (entry->predicted ? EBS_BRANCH_PREDICTED : 0) |
           (entry->in_tx ? EBS_BRANCH_IN_TRANSACTION : 0) | (entry->abort ? EBS_BRANCH_ABORTED : 0);
}

/* Until the processor has filled its buffer of branches, the rest of the entries are zeros. */
static void take_branches(ebs_sample_fields *fields, ebs_branch *branches,
                          const ebs_decoded_sample *sample, ebs_stacks_builder *stacks,
                          ebs_address_space *space)
{
    for (size_t i = 0; i < MIN(sample->branch_count, EBS_MAX_BRANCHES); i++) {
        const struct perf_branch_entry *entry = &sample->branches[i];
        if (!entry->from && !entry->to)
            continue;
        ebs_branch *branch = &branches[fields->branch_count++];
        *branch =
            (ebs_branch){.cycles = entry->cycles, .flags = flags_of(entry), .type = entry->type};
        branch->from = ebs_stacks_add_frame(stacks, entry->from, space);
        branch->to = ebs_stacks_add_frame(stacks, entry->to, space);
    }
    fields->branches = branches;
    fields->present |= fields->branch_count ? BIT(BRANCHES) : 0;
}

void ebs_fields_take(ebs_sample_fields *fields, ebs_branch *branches,
                     const ebs_recorded_event *event, const ebs_decoded_sample *sample,
                     ebs_stacks_builder *stacks, ebs_address_space *space)
{
    if (HAS(event->fields, FLAGS) && sample->exact_ip) {
        fields->present |= BIT(FLAGS);
        fields->flags |= EBS_SAMPLE_EXACT_ADDRESS;
    }
    take_access(fields, event, sample);
    if (HAS(event->fields, BRANCHES))
        take_branches(fields, branches, sample, stacks, space);
}
