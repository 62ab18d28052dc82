/* Metrics for people: their figures, their tree, and what top-down's say about the hot functions.
 */
#pragma once

#include <stdio.h>

#include "analysis/profile/metrics.h"
#include "base/figures.h"

/* "1.25" or "45.1%"; empty for NaN. */
ebs_figure ebs_metric_figure(double value, const char *unit);

/* The same with its error bar: "45.1% ±1.2". */
ebs_figure ebs_estimate_figure(ebs_estimate estimate, const char *unit);

/* For CSV and JSON: enough for six digits. */
int ebs_metric_decimals(double value);

/* A line for each metric of the whole profile, with parts indented below their parents. */
void ebs_print_metrics(FILE *out, const ebs_profile *profile);
