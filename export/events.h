/* Which events an export holds, and their weights by stack. */
#pragma once

#include "analysis/measures.h"
#include "export/export.h"

typedef struct {
    const char *name; /* lives as long as the selection */
    bool is_time;     /* its weights are nanoseconds */
} ebs_export_event;

/* Of ebs_export_event: the one that was asked for, or else every result's sampled events, the
 * first result's first. */
ebs_error *ebs_export_events(const ebs_export_request *request, GArray **events);

/* The same for a format that gives only stacks, for which no event at all is an error. */
ebs_error *ebs_export_stack_events(const ebs_export_request *request, GArray **events,
                                   ebs_notices *notices);

/* The same for a format that gives single samples, which only sampled events have. */
ebs_error *ebs_export_sampled_events(const ebs_export_request *request, GArray **events);

/* The same for a format that gives nothing but samples. There is at least one. */
ebs_error *ebs_export_only_samples(const ebs_export_request *request, GArray **events);

/* Visits the weights summed by thread, stack and state. To bound memory, a sum may come in parts.
 */
void ebs_export_sum(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                    void *context);

/* The part of `span` that the filters select; false if there is none. */
bool ebs_export_clip(const ebs_view *view, const ebs_span *span, ebs_span *clipped);
