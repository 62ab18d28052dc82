/* Gives stacks to running time that switches measured: what a thread ran on a CPU is shared among
 * its samples there. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/weight.h"

typedef struct ebs_running_times ebs_running_times;

ebs_running_times *ebs_running_times_new(const ebs_view *view);
void ebs_running_times_free(ebs_running_times *times);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_running_times, ebs_running_times_free)

void ebs_running_times_add(ebs_running_times *times, const ebs_weight *weight);

/* Visits the samples that may take a share. */
typedef void (*ebs_sample_scan)(void *context, ebs_sample_visitor visit, void *visit_context);

/* Scans twice, and visits all the time that was added: what no sample stands for has no stack. */
void ebs_running_times_share(ebs_running_times *times, ebs_sample_scan scan, void *scan_context,
                             ebs_weight_visitor visit, void *context);
