/* One way to read any event: the sampled ones, and `switches`, `off-cpu` and `wall`, which come
 * from context switches. Reports, exports and the page all sum these, so their totals agree. */
#pragma once

#include "analysis/selection.h"
#include "result/spans.h"

typedef struct {
    int64_t time_ns; /* in the result's own time */
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;  /* EBS_NONE if no stack was taken for it */
    int32_t cpu;     /* -1 if not known */
    ebs_leave leave; /* why the thread was off the CPU; EBS_LEAVE_UNSEEN for a sample */
} ebs_weight;

typedef void (*ebs_weight_visitor)(void *context, const ebs_weight *weight);

/* NULL if the result can answer for `event`; else an error that says what it lacks, or lists its
 * events. */
ebs_error *ebs_view_check_event(const ebs_view *view, const char *event);

/* Visits nothing for an event that ebs_view_check_event refuses. */
void ebs_view_scan_weights(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                           void *context);
