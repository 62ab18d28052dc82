/* What a row of `threads` or `timeline` is about: a thread, a process, a cgroup, a result, a rank,
 * a host or a CPU. */
#pragma once

#include "analysis/keys.h"

/* The keys that a thread's time can be summed by without looking at samples or stacks. */
#define EBS_SCHEDULE_KEYS                                                                          \
    (EBS_BY_THREAD | EBS_BY_PROCESS | EBS_BY_CGROUP | EBS_BY_CPU | EBS_BY_REGION | EBS_BY_RESULT)

/* Reads "thread,cpu", and adds the coarser keys that those bring. */
ebs_error *ebs_parse_grouping(const char *text, ebs_key_set allowed, ebs_key_set *grouping);

/* What the grouping leaves out is NULL or -1. The selection keeps the texts. */
typedef struct {
    int32_t result; /* its index in the selection */
    int32_t id;     /* of the thread, or of the process's first thread */
    int32_t rank;
    int32_t cpu;
    int32_t pid;
    int32_t tid;
    const char *command; /* of the process, if it is known */
    const char *host;
    const char *label;
    const char *name;
    const char *region;
    const char *cgroup;
} ebs_group;

/* `thread` is needed only for threads, processes and cgroups. The CPU and the region are left for
 * the caller to set. */
ebs_group ebs_group_of(ebs_key_set grouping, size_t index, const ebs_view *view, uint32_t thread);

/* Makes the view's spans end where the region changes, and gives the text for a name's number. */
const char *ebs_group_region(const ebs_view *view, uint32_t name);

/* For qsort and bsearch, on anything that starts with an ebs_group. */
int ebs_group_compare(const void *a, const void *b);

/* The part of a thread's life that is in the view's range and in the recording. It may have no
 * length; false if there is none at all, or the thread is not selected. */
bool ebs_view_life(const ebs_view *view, uint32_t thread, ebs_window *life);
