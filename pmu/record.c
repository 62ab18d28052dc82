#include "pmu/record.h"

/* The chain is the kernel's part and then the user's, each after a marker. */
static const uint64_t *parse_chain(const uint64_t *word, ebs_sample_parts *parts)
{
    const uint64_t *end = word + 1 + *word;
    size_t ignored = 0, *length = &ignored;
    for (word++; word < end; word++) {
        if (*word == (uint64_t)PERF_CONTEXT_KERNEL) {
            parts->kernel_chain = word + 1;
            length = &parts->kernel_length;
        } else if (*word == (uint64_t)PERF_CONTEXT_USER) {
            parts->user_chain = word + 1;
            length = &parts->user_length;
        } else if (*word >= (uint64_t)PERF_CONTEXT_MAX) {
            length = &ignored;
        } else {
            ++*length;
        }
    }
    return end;
}

void ebs_sample_parse(const ebs_sample_record *record, const struct perf_event_attr *attr,
                      ebs_sample_parts *parts)
{
    *parts = (ebs_sample_parts){.ip = record->ip,
                                .mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK};
    const uint64_t *word = record->rest;
    if (attr->sample_type & PERF_SAMPLE_PERIOD)
        parts->period = *word++;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        word = parse_chain(word, parts);
    if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
        uint64_t abi = *word++;
        if (abi == PERF_SAMPLE_REGS_ABI_64)
            parts->registers = word;
        if (abi != PERF_SAMPLE_REGS_ABI_NONE)
            word += __builtin_popcountll(attr->sample_regs_user);
    }
    if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
        parts->stack_requested = *word++;
        parts->stack = (const uint8_t *)word;
        if (parts->stack_requested)
            parts->stack_size = word[parts->stack_requested / sizeof *word];
    }
}
