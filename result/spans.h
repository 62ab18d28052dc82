/* A result's context switches, read as the spans between them. While sampling was on, a profiled
 * thread's spans cover its life with no hole and no overlap. */
#pragma once

#include "result/reader.h"

typedef enum {
    EBS_SPAN_RUNNING,
    EBS_SPAN_OUTSIDE, /* running on a CPU outside the mask */
    EBS_SPAN_WAITING, /* from `woken_ns` on, it was runnable */
    EBS_SPAN_PREEMPTED,
    EBS_SPAN_UNKNOWN, /* records were lost; lasts until the thread's next record */
    /* No span has these. The critical path tells its waits apart by them. */
    EBS_SPAN_UNRECORDED,
    EBS_SPAN_FOR_CPU,
    EBS_SPAN_FOR_TIMER,
    EBS_SPAN_FOR_DEVICE,
    EBS_SPAN_FOR_INTERRUPT, /* either of the two above */
    EBS_SPAN_FOR_OTHER,     /* a thread that was not profiled */
    EBS_SPAN_FOR_UNKNOWN,
    EBS_SPAN_KINDS
} ebs_span_kind;

typedef enum {
    EBS_LEAVE_UNSEEN, /* the span ends with the recording, a pause, a gap or the scan */
    EBS_LEAVE_PREEMPTION,
    EBS_LEAVE_SYNCHRONIZATION,
    EBS_LEAVE_EXIT,
} ebs_leave;

typedef struct {
    int64_t start_ns; /* not clipped to the scan */
    int64_t end_ns;
    ebs_span_kind kind;
    uint32_t thread;
    /* Where it ran, or the CPU that it left; -1 if not seen. An unknown span has the CPU only if
     * the thread was last seen running on it: that CPU's state is then unknown too, as it is in
     * each of its EBS_LOST_SWITCHES gaps. */
    int32_t cpu;
    /* The switch-out that ended a running span or began an off-CPU span. */
    ebs_leave leave;
    uint32_t next_thread; /* an ID, EBS_IDLE, EBS_OTHER_NAMESPACE or EBS_NONE */
    uint32_t stack;       /* or EBS_NONE */
    /* The wake-up within a waiting span, or the one that led to a running span. */
    int64_t woken_ns;     /* or EBS_NO_TIME */
    uint32_t waker;       /* an ID, EBS_WOKEN_BY_INTERRUPT, EBS_OTHER_NAMESPACE or EBS_NONE */
    uint32_t waker_stack; /* or EBS_NONE */
    /* For a waiting span. */
    uint64_t address; /* of its futex, or 0 */
    uint32_t holder;  /* of its lock, if it was found waiting; or EBS_NONE */
    bool uninterruptible;
    /* Where the switch-in that ended an off-CPU span was; -1 if none was seen. */
    int32_t resumed_cpu;
} ebs_span;

typedef void (*ebs_span_visitor)(void *context, const ebs_span *span);

typedef enum {
    EBS_SPANS_CUT,      /* a span that is open at `to_ns` may end there: reads the fewest chunks */
    EBS_SPANS_BEGUN,    /* reads on until each span that began in the range has its true end */
    EBS_SPANS_FINISHED, /* the same for the spans that began before it, too */
    EBS_SPANS_NEARBY, /* like that, but gives up 10 s after `to_ns`, since idle threads never end */
} ebs_span_ends;

/* Visits each span with start < to_ns and end >= from_ns, nearly in order of their ends, and each
 * thread's in order. A span may have no length. Its stacks are those of the segment in which it
 * ends. */
void ebs_result_scan_spans(ebs_result *result, int64_t from_ns, int64_t to_ns, ebs_span_ends ends,
                           ebs_span_visitor visit, void *context);
