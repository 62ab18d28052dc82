/* A weight is an amount of some measure, with the thread and stack that it belongs to. */
#pragma once

#include "result/spans.h"

typedef struct {
    int64_t time_ns; /* in the result's own time */
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;      /* EBS_NONE if no stack was taken for it */
    int32_t cpu;         /* -1 if not known */
    ebs_leave leave;     /* why the thread was off the CPU; EBS_LEAVE_UNSEEN for a sample */
    ebs_span_kind state; /* EBS_SPAN_RUNNING for a sample */
    /* What it came from, where that is one sample or one span; else NULL. Valid during the visit.
     */
    const ebs_sample *sample;
    const ebs_span *span;
} ebs_weight;

typedef void (*ebs_weight_visitor)(void *context, const ebs_weight *weight);

static inline ebs_weight ebs_sample_weight(const ebs_sample *sample, uint64_t weight)
{
    return (ebs_weight){.time_ns = sample->time_ns,
                        .weight = weight,
                        .thread = sample->thread,
                        .stack = sample->stack,
                        .cpu = sample->cpu,
                        .leave = EBS_LEAVE_UNSEEN,
                        .state = EBS_SPAN_RUNNING,
                        .sample = sample};
}
