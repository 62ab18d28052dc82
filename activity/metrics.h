/* <metric> and <ratio> as the user wrote them, and the checks that need no machine. */
#pragma once

#include "activity/settings.h"
#include "base/formula.h"

/* The names in a formula that are neither events nor metrics. */
#define EBS_CONSTANT_SMT "smt"     /* 1 if cores run several threads, else 0 */
#define EBS_CONSTANT_WIDTH "width" /* the core's slots in a cycle */
#define EBS_CONSTANT_ELAPSED "elapsed"

/* Fills in a zeroed `metric` from either element, and checks its syntax. */
ebs_error *ebs_metric_read(const ebs_document *document, const xmlNode *element,
                           ebs_metric_setting *metric);

/* Of a metric that was read without error. */
ebs_formula *ebs_metric_parse(const ebs_metric_setting *metric);

/* "ratio" or "metric" */
const char *ebs_metric_element(const ebs_metric_setting *metric);

/* The first metric of that name, in any letter case, that holds on `pmu`; NULL stands for any. */
ebs_metric_setting *ebs_metrics_find_on(const GPtrArray *metrics, const char *name,
                                        const char *pmu);

/* Whether each name in its formula is one of these events or metrics, or a constant. */
bool ebs_metric_is_bound(const ebs_metric_setting *metric, const GPtrArray *events,
                         const GPtrArray *metrics);

/* Refuses unknown names, and metrics that rest on themselves. Spells each ratio's events as the
 * events themselves are spelt. */
ebs_error *ebs_metrics_check(const GPtrArray *metrics, const GPtrArray *events);

/* Returns whether the metric used the event. */
bool ebs_metric_rename_event(ebs_metric_setting *metric, const char *old, const char *new);

/* Moves each metric from `first` on to the top of the tree if its parent is gone. */
void ebs_metrics_forget_lost_parents(const GPtrArray *metrics, guint first);
