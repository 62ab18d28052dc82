/* The answer to a query: the selected results, summed on all cores into one ledger. */
#pragma once

#include "analysis/profile/parts.h"
#include "analysis/quality.h"
#include "base/formula.h"

/* How one figure differs among the ranks. */
typedef struct {
    uint64_t min;
    uint64_t max;
    uint32_t seen;       /* ranks that have the row; the least is 0 unless all do */
    uint32_t max_result; /* an index in the selection */
} ebs_spread;

typedef struct {
    char *name;
    char *unit; /* these three may be empty */
    char *parent;
    char *description;
    unsigned depth; /* among the profile's metrics, which are in the order of their tree */
    ebs_formula *formula;
    uint32_t series[EBS_MOST_OPERANDS]; /* by operand; EBS_NONE for the elapsed time */
    uint32_t row_series;                /* it has the rows of this event */
    /* Its events come from different sets of results, so that its value means nothing. */
    bool mixed_in_whole;
    bool mixed_in_rows;
} ebs_series_metric;

typedef struct {
    ebs_selection *selection; /* needed only for the rows of a profile in parts */
    ebs_query query;
    bool from_switches; /* its one event has EBS_SWITCH_SERIES series; else each event has one */
    bool metric_only;   /* the events are there for the metric that was asked for */
    bool filtered;
    GPtrArray *events; /* names */
    GArray *metrics;   /* of ebs_series_metric */
    /* Each host, rank or file has places of its own, which would not all fit in memory. The ledger
     * then has the groups alone; see ebs_profile_for_each_part. */
    bool in_parts;
    ebs_labels *labels;
    ebs_ledger *ledger;
    ebs_sums *whole;        /* by series */
    uint64_t without_lines; /* by line: the first series' weight in user code that has none */
    uint64_t left_out;      /* the first series' weight in stacks that the filter left out */
    ebs_quality quality;

    uint32_t *ranks; /* by series: those that were sampling it; a result with no rank is one */
    GArray *spreads; /* for an imbalance; see ebs_profile_spread */
} ebs_profile;

ebs_error *ebs_profile_new(ebs_selection *selection, const ebs_query *query, ebs_profile **out);
/* A profile with only its events and metrics, for which no sample is read. */
ebs_error *ebs_profile_outline(ebs_selection *selection, const ebs_query *query, ebs_profile **out);
void ebs_profile_free(ebs_profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_profile, ebs_profile_free)

typedef void (*ebs_profile_part_visitor)(void *context, const ebs_part *part);

/* Visits the whole ledger at once; or for a profile in parts, reads the results again, and visits
 * each part's from several threads. The ledgers have the query's shape. */
ebs_error *ebs_profile_for_each_part(const ebs_profile *profile, ebs_profile_part_visitor visit,
                                     void *context);

/* Says what share of the whole the stack filter left, if there is one. */
void ebs_profile_note_filter(const ebs_profile *profile, ebs_notices *notices);

static inline const ebs_label *ebs_profile_label(const ebs_profile *profile, uint32_t node)
{
    return ebs_labels_get(profile->labels, profile->ledger->nodes[node].label);
}

static inline const ebs_event_quality *ebs_profile_event(const ebs_profile *profile,
                                                         uint32_t series)
{
    return &g_array_index(profile->quality.events, ebs_event_quality, series);
}

static inline ebs_spread *ebs_profile_spread(const ebs_profile *profile, uint32_t node,
                                             uint32_t series, bool of_total)
{
    return &g_array_index(profile->spreads, ebs_spread,
                          ((size_t)node * profile->ledger->series + series) * 2 + of_total);
}
