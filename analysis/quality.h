/* How far results can be trusted: how much of what happened they saw, over the whole of their
 * recordings. Reports, exports and the page all judge by this, in the same words. */
#pragma once

#include "analysis/select/tally.h"

typedef struct {
    char *name;
    uint32_t results; /* that have the event */
    bool is_clock;
    uint32_t without_kernel; /* of those results */
    uint64_t period;         /* the longest sample-after value that it ended with */
    uint64_t counted;
    uint64_t unsampled;
    uint64_t throttles;
    uint64_t throttled_ns;
    double least_running; /* the lowest share of the time that it had a counter */
} ebs_event_quality;

typedef struct {
    uint32_t results;
    uint32_t incomplete;
    uint32_t still_recording; /* of those */
    bool is_part_of_run;      /* some result begins late or ends early, and its totals with it */
    uint32_t never_on;
    uint32_t imported;
    uint32_t cut_by_limit; /* stopped by max-samples or max-size */
    uint64_t samples_with_stacks;
    uint64_t complete_stacks;
    ebs_losses losses;
    ebs_tally losers; /* the results with counted losses */
    char *first_loser;
    uint64_t notices;   /* but for routine ones */
    int64_t elapsed_ns; /* the longest that one result was sampling, in the selected range */
    GArray *events;     /* of ebs_event_quality */
    GHashTable *builds; /* by module name: its build, or EBS_SEVERAL_BUILDS */
} ebs_quality;

#define EBS_SEVERAL_BUILDS "several"

void ebs_quality_init(ebs_quality *quality);
void ebs_quality_clear(ebs_quality *quality);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_quality, ebs_quality_clear)

/* Adds a measure to those that are judged, unless it is there. This comes before any result. */
void ebs_quality_watch(ebs_quality *quality, const char *event);

/* Best after the view has been scanned, which may find damage. */
void ebs_quality_add(ebs_quality *quality, const ebs_view *view);

/* What an output shows in a way of its own, and so needs no notice of. */
typedef enum {
    EBS_SHOWS_INCOMPLETE = 1 << 0,
    EBS_SHOWS_LOSSES = 1 << 1,
    EBS_SHOWS_UNSAMPLED = 1 << 2,
} ebs_shown_doubts;

/* What is missing or distorted, less the `shown` ebs_shown_doubts; nothing for a clean recording.
 */
void ebs_quality_doubts(const ebs_quality *quality, unsigned shown, ebs_notices *notices);

double ebs_unsampled_pct(const ebs_event_quality *event);

/* "no records lost" only if that is known to be so. */
char *ebs_describe_losses(const ebs_losses *losses);

/* A notice that every run on such a machine gets. `run` says it, and `info` has it. */
bool ebs_notice_is_routine(const char *notice);
