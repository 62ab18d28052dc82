/* A metric as a result stores it: a formula (base/formula.h) that stands alone. Its operands are
 * the names of recorded events, and EBS_ELAPSED. */
#pragma once

#include "base/formula.h"

#define EBS_ELAPSED "elapsed" /* the seconds for which events were counted or sampled */

typedef struct {
    char *name;
    char *formula;
    char *unit;   /* these three are empty where it has none */
    char *parent; /* the metric that it is a part of */
    char *description;
} ebs_metric;

/* An array of ebs_metric that owns their texts. Each metric is followed by its parts. */
GArray *ebs_metrics_new(void);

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

/* Whether it is one of `events` divided by another, and nothing else; gives their IDs. */
bool ebs_metric_as_ratio(const ebs_metric *metric, const GArray *events, uint32_t *of,
                         uint32_t *per);

/* The ID of the event that an operand names, or EBS_NONE. */
uint32_t ebs_operand_event(const GArray *events, const char *operand);
