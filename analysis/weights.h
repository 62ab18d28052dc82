/* The scans that find weights in samples and in context switches; analysis/measures.h names them.
 */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/weight.h"

void ebs_scan_sampled(const ebs_view *view, uint32_t event, ebs_weight_visitor visit,
                      void *context);
void ebs_scan_switches(const ebs_view *view, ebs_weight_visitor visit, void *context);
void ebs_scan_off_cpu(const ebs_view *view, ebs_weight_visitor visit, void *context);

/* Covers each thread's whole life in the range. What a thread ran on a CPU is shared among its
 * samples there; time that no sample or switch has a stack for comes with EBS_NONE. */
void ebs_scan_wall(const ebs_view *view, ebs_weight_visitor visit, void *context);
