/* Sums results on all cores, in parts: sets of results that belong together, such as a rank's. */
#pragma once

#include "analysis/profile/part.h"
#include "analysis/profile/query.h"
#include "analysis/select/each_view.h"

/* It may take what it wants from `part`. */
typedef void (*ebs_part_visitor)(void *context, ebs_part *part);

typedef struct {
    ebs_selection *selection;
    const ebs_query *query;
    const GPtrArray *events;
    /* The keys that a part's results agree in: host, rank or file. For an imbalance, a result with
     * no rank is a part of its own. */
    unsigned keys;
    bool heavy;               /* `see_part` takes much memory */
    ebs_view_worker see_view; /* called for each result once it is summed; may be NULL */
    ebs_part_visitor see_part;
    void *context;
} ebs_part_request;

/* Calls from several threads and in any order. Only the parts at hand are in memory. */
ebs_error *ebs_sum_parts(const ebs_part_request *request);
