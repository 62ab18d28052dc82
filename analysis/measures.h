/* What `--event` takes, in one table. A measure has a name, a unit and a way to scan a view for its
 * weights. Reports, exports and the page all sum those, so their totals agree.
 *
 * Each sampled event is a measure under its recorded name. The others are derived from the rest of
 * a result, and a new one is a row in measures.c. */
#pragma once

#include "analysis/weights.h"

#define EBS_EVENT_SWITCHES "switches"
#define EBS_EVENT_OFF_CPU "off-cpu"
#define EBS_EVENT_WALL "wall"
#define EBS_EVENT_LATENCY "latency"
#define EBS_EVENT_CRITICAL_PATH "critical-path"

typedef struct {
    const char *name;
    bool is_time;       /* its weights are nanoseconds; else they are counts */
    bool from_switches; /* it needs context switches, and splits by the reason for them */
    bool by_total;      /* its stacks end in the scheduler, so only totals tell who is to blame */
    bool on_page;       /* the page can work it out from the spans */
    bool of_accesses;   /* it needs samples with latencies, and has a mean for each */
    void (*scan)(const ebs_view *view, ebs_weight_visitor visit, void *context);
} ebs_measure;

/* The derived measures. Ends with one that has no name. */
extern const ebs_measure ebs_measures[];

/* The derived measure of that name, in any letter case. NULL for any other name, and for NULL. */
const ebs_measure *ebs_derived_measure(const char *event);

/* Whether the result has a derived measure, or a sampled event of just this name. */
bool ebs_has_measure(const ebs_setup *setup, const char *event);

/* The ID of the sampled event that is recorded under just this name, or EBS_NONE. */
uint32_t ebs_event_named(const ebs_setup *setup, const char *name);

/* The same for what a user typed: in any letter case, or as the event was requested. */
uint32_t ebs_find_event(const ebs_setup *setup, const char *event);

/* NULL if the result at `path` can answer for `event`; else an error that says what it lacks, or
 * lists its events. */
ebs_error *ebs_check_measure(const ebs_setup *setup, const char *path, const char *event);

/* NULL unless `event` needs stacks at switches to be split by function, and the result has none. */
ebs_error *ebs_check_measure_stacks(const ebs_setup *setup, const char *path, const char *event);

/* A sampled event goes by its recorded name: `cycles` of one result is not `cpu-clock` of another.
 * Derived weights are not in order of time. Visits nothing for an event that the result lacks. */
void ebs_view_scan_weights(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                           void *context);
