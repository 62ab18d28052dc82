/* A result's metrics: their tree, and their values for counts. */
#pragma once

#include "base/formula.h"
#include "result/model.h"

#define EBS_ELAPSED "elapsed" /* the seconds for which events were counted or sampled */

/* Copies the texts; a NULL one becomes empty. */
void ebs_metrics_add(GArray *metrics, const ebs_metric *metric);
void ebs_metrics_add_ratio(GArray *metrics, const char *name, const char *of, const char *per);

/* In any letter case; NULL if there is none. */
const ebs_metric *ebs_metrics_find(const GArray *metrics, const char *name);

/* 0 for a metric with no parent. */
unsigned ebs_metric_depth(const GArray *metrics, const ebs_metric *metric);

/* `events` holds ebs_recorded_event, and `counts` has one for each: NaN if it was not counted. The
 * value is NaN then, and after a division by zero. */
double ebs_metric_value(const ebs_metric *metric, const GArray *events, const double *counts,
                        double elapsed_s);

/* The ID of the event that an operand names, or EBS_NONE. */
uint32_t ebs_operand_event(const GArray *events, const char *operand);

/* In any letter case; "ipc" also means "cpu_atom/ipc/", its form on one kind of core. */
bool ebs_metric_is_called(const char *name, const char *wanted);
