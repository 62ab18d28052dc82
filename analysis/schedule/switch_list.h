/* Each time that a thread left a CPU, in order of time: the rows of `ebs switches`. */
#pragma once

#include "analysis/select/selection.h"
#include "result/spans.h"

typedef struct {
    int64_t time_ns;
    int64_t off_ns;      /* as far as the record goes; EBS_NO_TIME for an exit */
    int64_t runnable_ns; /* the end of `off_ns`, after its wake-up; or EBS_NO_TIME */
    uint32_t thread;
    uint32_t next_thread; /* these two as in ebs_span */
    uint32_t waker;
    int16_t cpu;
    int16_t resumed_cpu; /* -1 if it was not seen to come back */
    ebs_leave reason;
} ebs_switch;

typedef void (*ebs_switch_visitor)(void *context, const ebs_switch *row);

/* Visits the first `limit` switches in the view that lasted `min_off_ns` or more. */
void ebs_view_list_switches(const ebs_view *view, int64_t min_off_ns, uint64_t limit,
                            ebs_switch_visitor visit, void *context);
