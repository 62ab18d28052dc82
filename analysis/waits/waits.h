/* Time off the CPU, by the place in the program's own code that waited: the rows of `ebs waits`. */
#pragma once

#include "analysis/profile/labels.h"
#include "analysis/schedule/caveats.h"
#include "analysis/wait_stack.h"

typedef struct {
    const ebs_label *group;
    const char *function;
    const char *module;
    const char *callers; /* the next of the program's own on its heaviest stack: "b < a"; or NULL */
    ebs_wait_kind kind;
    const char *object;         /* the lock or condition variable; or NULL */
    const char *waker_function; /* that ended the most of the waiting; or NULL */
    const char *holder;         /* the thread that had the lock when ebs attached; or NULL */
    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint32_t threads;
    uint32_t id; /* below the number of rows */
    bool idle;   /* these threads did little but wait here, while others worked */
} ebs_wait_row;

/* A thread that waited for a lock from the start of the recording to its end. */
typedef struct {
    const char *thread; /* "worker (701.1)" */
    const char *object;
    const char *holder; /* likewise; or NULL */
    const char *stack;
} ebs_stuck_thread;

typedef struct {
    GArray *rows;           /* of ebs_wait_row: the longest first, but idle ones last */
    GArray *stuck;          /* of ebs_stuck_thread */
    ebs_notices *deadlocks; /* each cycle among those, in words */
    uint64_t left_out_ns;   /* by the filter */
    ebs_caveats caveats;
    ebs_labels *labels;
    GStringChunk *texts;
    struct ebs_wait_summary *summary;
} ebs_waits;

typedef struct {
    ebs_key_set keys; /* that make groups, besides the place */
    ebs_locator *locator;
    ebs_stack_filter *filter;
} ebs_waits_request;

/* `waits` starts as all zeros. */
ebs_error *ebs_waits_find(ebs_selection *selection, const ebs_waits_request *request,
                          ebs_waits *waits);
void ebs_waits_clear(ebs_waits *waits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_waits, ebs_waits_clear)
