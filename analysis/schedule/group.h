/* What a row of `threads` or `timeline` is about: a thread, a process, a rank, a host or a CPU. */
#pragma once

#include "analysis/select/selection.h"

typedef enum {
    EBS_PER_THREAD = 1 << 0,
    EBS_PER_PROCESS = 1 << 1,
    EBS_PER_RANK = 1 << 2,
    EBS_PER_HOST = 1 << 3,
    EBS_PER_CPU = 1 << 4,
} ebs_grouping;

/* Reads "thread,cpu". A key brings the coarser ones with it: a thread has one process, and so on.
 */
ebs_error *ebs_parse_grouping(const char *text, ebs_grouping allowed, ebs_grouping *grouping);

/* What the grouping leaves out is NULL or -1. The selection keeps the texts. */
typedef struct {
    int32_t result; /* its place in the selection */
    int32_t id;     /* of the thread, or of the process's first thread */
    int32_t rank;
    int32_t cpu;
    int32_t pid;
    int32_t tid;
    const char *host;
    const char *label;
    const char *name;
} ebs_group;

/* `thread` is needed only for threads and processes. The CPU is left for the caller to set. */
ebs_group ebs_group_of(ebs_grouping grouping, size_t index, const ebs_view *view, uint32_t thread);

/* For qsort and bsearch, on anything that starts with an ebs_group. */
int ebs_group_compare(const void *a, const void *b);

/* The part of a thread's life that is in the view's range and in the recording. It may have no
 * length; false if there is none at all, or the thread is not selected. */
bool ebs_view_life(const ebs_view *view, uint32_t thread, ebs_window *life);
