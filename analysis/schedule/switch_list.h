/* Each time that a thread left a CPU: the rows of `ebs switches`. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/wait_stack.h"

/* Where a thread left its CPU. */
typedef struct {
    ebs_wait_kind kind;
    const char *function; /* the innermost of the program's own */
    const char *stack;    /* from the outermost function in, with ";" between */
} ebs_switch_place;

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
    const ebs_switch_place *place; /* NULL if it has no stack */
} ebs_switch;

/* By ebs_leave; NULL for one that was not seen. */
extern const char *const ebs_leave_names[];

typedef void (*ebs_switch_visitor)(void *context, const ebs_switch *row);

typedef struct {
    int64_t min_off_ns;
    uint64_t limit;     /* UINT64_MAX for all */
    bool longest_first; /* or else in order of time */
    /* A switch must have one of these bits, by ebs_leave or by ebs_wait_kind, unless both are 0. */
    unsigned reasons;
    unsigned kinds;
    ebs_locator *locator;     /* or NULL */
    ebs_stack_filter *filter; /* or NULL */
} ebs_switch_choice;

/* A row is valid during its visit. A pattern that matches nothing is an error, before any row. */
ebs_error *ebs_view_list_switches(const ebs_view *view, const ebs_switch_choice *choice,
                                  ebs_notices *notices, ebs_switch_visitor visit, void *context);
