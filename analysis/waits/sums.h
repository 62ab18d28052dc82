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
} ebs_wait_sum;

typedef struct {
    GHashTable *sums;   /* a set of ebs_wait_sum */
    ebs_ledger *frames; /* a tree of labels in the waits' `labels`; a node's parent is its caller */
    GArray *lives_ns;   /* of uint64_t, by thread: how long it was recorded for */
} ebs_wait_summary;

void ebs_wait_summary_init(ebs_wait_summary *summary);
void ebs_wait_summary_clear(ebs_wait_summary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_wait_summary, ebs_wait_summary_clear)

/* Also adds the view's stuck threads and deadlocks to `waits`. */
void ebs_wait_summary_add(ebs_wait_summary *summary, const ebs_view *view,
                          const ebs_waits_request *request, ebs_waits *waits);
