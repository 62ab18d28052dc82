/* One way to read any event: the sampled ones, and `switches`, `off-cpu` and `wall`, which come
 * from context switches. Reports, exports and the page all sum these, so their totals agree. */
#pragma once

#include "analysis/select/selection.h"
#include "result/spans.h"

typedef struct {
    int64_t time_ns; /* in the result's own time */
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;      /* EBS_NONE if no stack was taken for it */
    int32_t cpu;         /* -1 if not known */
    ebs_leave leave;     /* why the thread was off the CPU; EBS_LEAVE_UNSEEN for a sample */
    ebs_span_kind state; /* EBS_SPAN_RUNNING for a sample */
} ebs_weight;

#define EBS_EVENT_SWITCHES "switches"
#define EBS_EVENT_OFF_CPU "off-cpu"
#define EBS_EVENT_WALL "wall"

/* The name, as spelt above, if `event` is one of these three; else NULL. */
const char *ebs_switch_event(const char *event);

/* The ID of the sampled event that is recorded under just this name, or EBS_NONE. */
uint32_t ebs_event_named(const ebs_setup *setup, const char *name);

/* The same for what a user typed: in any letter case, or as the event was requested. */
uint32_t ebs_find_event(const ebs_setup *setup, const char *event);

/* What stands in for the function of a weight that has no stack. */
const char *ebs_stackless_name(ebs_span_kind state);

typedef void (*ebs_weight_visitor)(void *context, const ebs_weight *weight);

/* NULL if the result can answer for `event`; else an error that says what it lacks, or lists its
 * events. */
ebs_error *ebs_view_check_event(const ebs_view *view, const char *event);

/* NULL unless `event` needs stacks at switches to be split by function, and the result has none. */
ebs_error *ebs_view_check_switch_stacks(const ebs_view *view, const char *event);

/* A sampled event goes by its recorded name: `cycles` of one result is not `cpu-clock` of another.
 * `wall` covers each thread's whole life in the range. What a thread ran on a CPU is shared among
 * its samples there; time that no sample or switch has a stack for comes with EBS_NONE. Weights
 * from switches are not in order of time.
 * Visits nothing for an event that the result lacks. */
void ebs_view_scan_weights(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                           void *context);
