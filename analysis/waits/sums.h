/* Waits summed by everything that may tell two rows apart, before it is known which frames of the
 * stacks are only wrappers. */
#pragma once

#include "analysis/profile/ledger.h"
#include "analysis/waits/waits.h"

typedef struct {
    uint32_t group;     /* a label */
    uint32_t frames;    /* the innermost of its own, as a node of the summary's `frames` */
    uint32_t waker;     /* likewise, or EBS_NONE */
    uint32_t thread;    /* numbered across results */
    const char *object; /* these two are in the waits' `texts`, so equal ones have one address */
    const char *holder;
    ebs_wait_kind kind;
    bool may_be_idle;
    bool for_work;

    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint32_t row_id; /* once there are rows */
} ebs_wait_sum;

typedef struct ebs_wait_summary {
    GHashTable *sums;   /* a set of ebs_wait_sum */
    ebs_ledger *frames; /* a tree of labels in the waits' `labels`; a node's parent is its caller */
    GArray *lives_ns;   /* of uint64_t, by thread: how long it was recorded for */
} ebs_wait_summary;

void ebs_wait_summary_init(ebs_wait_summary *summary);
void ebs_wait_summary_clear(ebs_wait_summary *summary);

/* Also adds the view's stuck threads and deadlocks to `waits`. */
void ebs_wait_summary_add(const ebs_view *view, const ebs_waits_request *request, ebs_waits *waits);

typedef void (*ebs_wait_visitor)(void *context, const ebs_weight *weight, uint32_t row_id);

/* Visits the waits of one of the results that `waits` was found in, each with its row.
 * `first_thread` is the number of threads in the results before it. */
void ebs_view_scan_waits(const ebs_view *view, uint32_t first_thread,
                         const ebs_waits_request *request, ebs_waits *waits, ebs_wait_visitor visit,
                         void *context);
