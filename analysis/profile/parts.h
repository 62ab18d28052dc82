/* Sums results on all cores, in parts: sets of results that belong together, such as a rank's. */
#pragma once

#include "analysis/profile/labels.h"
#include "analysis/profile/ledger.h"
#include "analysis/profile/query.h"
#include "analysis/select/each_view.h"

typedef struct {
    ebs_labels *labels;
    ebs_ledger *ledger;     /* top-down for either kind of tree */
    uint64_t without_lines; /* by line: the first series' weight in user code that has none */
    uint32_t first_result;  /* an index in the selection */
} ebs_part;

void ebs_part_clear(ebs_part *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_part, ebs_part_clear)

/* Returns the node of `sum` that each of the added part's became. */
uint32_t *ebs_part_add(ebs_part *sum, const ebs_part *added);

/* The same, but leaves `added` empty. `sum` may be empty, and is then made with no copy. */
void ebs_part_absorb(ebs_part *sum, ebs_part *added);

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
