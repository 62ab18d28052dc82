/* Where each thread's time went: the rows of `ebs threads`. */
#pragma once

#include "analysis/schedule/caveats.h"
#include "analysis/schedule/group.h"
#include "analysis/schedule/states.h"

/* Times count from the selection's origin. What was not recorded is EBS_NO_TIME, NULL or -1. */
typedef struct {
    ebs_group group;
    const char *parent_label;
    int32_t parent_tid;
    int64_t start_ns;
    int64_t end_ns;
    uint64_t threads;
    uint64_t samples;

    bool has_switches; /* without them, the rest means nothing */
    bool has_wakers;
    int64_t ns[EBS_STATE_COUNT];
    int64_t since_start_ns; /* its CPU time on any CPU, recorded or not, whatever the filters */
    uint64_t switches;      /* of both kinds */
    uint64_t preemptions;
} ebs_thread_times;

/* Fills `rows` (of ebs_thread_times). Without `since_start`, reads only the range's chunks. */
ebs_error *ebs_sum_thread_times(ebs_selection *selection, ebs_key_set grouping, bool since_start,
                                ebs_caveats *caveats, GArray *rows);

/* The sum of the states. */
int64_t ebs_thread_times_recorded(const ebs_thread_times *times);
