/* What a thread can be doing, and how a span's time falls into those states. */
#pragma once

#include "result/spans.h"

typedef enum {
    EBS_STATE_RUNNING,
    EBS_STATE_WAITING,
    EBS_STATE_PREEMPTED,
    EBS_STATE_RUNNABLE, /* woken, not yet running */
    EBS_STATE_OUTSIDE,
    EBS_STATE_UNKNOWN,
    EBS_STATE_COUNT,
} ebs_state;

typedef struct {
    ebs_state state;
    int64_t start_ns;
    int64_t end_ns;
} ebs_stretch;

/* Fills `stretches` with the parts of `span` between two times, and returns their number. */
static inline int ebs_span_stretches(const ebs_span *span, int64_t from_ns, int64_t to_ns,
                                     ebs_stretch stretches[2])
{
    static const ebs_state states[] = {
        [EBS_SPAN_RUNNING] = EBS_STATE_RUNNING, [EBS_SPAN_OUTSIDE] = EBS_STATE_OUTSIDE,
        [EBS_SPAN_WAITING] = EBS_STATE_WAITING, [EBS_SPAN_PREEMPTED] = EBS_STATE_PREEMPTED,
        [EBS_SPAN_UNKNOWN] = EBS_STATE_UNKNOWN,
    };
    int64_t start_ns = MAX(span->start_ns, from_ns), end_ns = MIN(span->end_ns, to_ns);
    if (start_ns >= end_ns)
        return 0;
    int64_t woken_ns = span->kind == EBS_SPAN_WAITING && span->woken_ns != EBS_NO_TIME
                           ? CLAMP(span->woken_ns, start_ns, end_ns)
                           : end_ns;
    int count = 0;
    if (start_ns < woken_ns)
        stretches[count++] = (ebs_stretch){states[span->kind], start_ns, woken_ns};
    if (woken_ns < end_ns)
        stretches[count++] = (ebs_stretch){EBS_STATE_RUNNABLE, woken_ns, end_ns};
    return count;
}

/* Whether the span is the time between an out-and-in pair, which counts as one switch. */
static inline bool ebs_span_is_switch(const ebs_span *span)
{
    return (span->kind == EBS_SPAN_WAITING || span->kind == EBS_SPAN_PREEMPTED) &&
           span->leave != EBS_LEAVE_UNSEEN;
}
