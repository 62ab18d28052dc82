/* From what counters counted to rows of events and metrics: scaled for multiplexing, and averaged
 * over the repeats. */
#pragma once

#include "analysis/keys.h"

/* What a row is about. */
typedef struct {
    int64_t start_ns; /* of its interval; both 0 for the whole run */
    int64_t end_ns;
    uint32_t thread; /* by process, the first thread; EBS_NONE for all */
    int32_t cpu;     /* -1 for all */
} ebs_count_scope;

typedef struct {
    const char *name;
    const char *unit; /* "ns" for a clock, or a metric's; may be empty */
    bool is_metric;
    bool is_clock;
    bool is_present; /* false for what this scope lacks, such as a thread's elapsed time */
    unsigned depth;  /* of a metric in its tree */
    /* The mean of the repeats that have one. NaN for an event that never had a counter, and for a
     * metric that rests on one or divides by zero. */
    double value;
    double running_pct; /* below 100, `value` is scaled up; for a metric, its events' lowest */
    double spread_pct;  /* the highest value less the lowest, over the mean; NaN for one repeat */
    unsigned repeats;   /* that have a value */
    double squares;     /* the sum of their squared distances from the mean */
} ebs_count_row;

typedef struct ebs_counts ebs_counts;

/* Borrows `setup`. */
ebs_counts *ebs_counts_new(const ebs_setup *setup);
void ebs_counts_free(ebs_counts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_counts, ebs_counts_free)

/* Adds `count` to the rows of the scope that `keys` (thread, process, CPU) and `by_interval` give
 * it. `threads` holds ebs_thread, and may be NULL without those keys. */
void ebs_counts_add(ebs_counts *counts, const ebs_recorded_count *count, ebs_key_set keys,
                    bool by_interval, const GArray *threads);

/* Adds a result's counts that pass its filters. With `interval_ns`, the recorded intervals are
 * merged into ones of that length. */
ebs_error *ebs_counts_add_view(ebs_counts *counts, const ebs_view *view, ebs_key_set keys,
                               int64_t interval_ns);

unsigned ebs_counts_repeats(const ebs_counts *counts);

/* Visits the scopes in order of time, thread and CPU. Each has the same `rows`, of ebs_count_row:
 * the setup's events, and then its metrics. */
typedef void (*ebs_count_rows_visitor)(void *context, const ebs_count_scope *scope,
                                       const GArray *rows);
void ebs_counts_visit(const ebs_counts *counts, ebs_count_rows_visitor visit, void *context);
