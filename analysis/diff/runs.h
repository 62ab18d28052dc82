/* The two sides of a comparison as runs, and whether they can be compared at all. */
#pragma once

#include "analysis/profile/profile.h"

/* How long a run was sampled for. It is compared like an event, but has no functions. */
#define EBS_EVENT_ELAPSED "elapsed"

/* The keys whose labels mean the same in another run. Threads and processes go by their names. */
#define EBS_COMPARABLE_KEYS                                                                        \
    (~(ebs_key_set)(EBS_BY_LINE | EBS_BY_FILE | EBS_BY_CACHE_LINE | EBS_BY_BRANCH))

typedef enum {
    EBS_COMPARE_USUAL, /* self, but total for a measure whose stacks end in the scheduler */
    EBS_COMPARE_SELF,
    EBS_COMPARE_TOTAL,
} ebs_compared_figure;

typedef struct {
    const char *const *sides[2]; /* files or folders: before, then after */
    const char *const *events;   /* as typed; NULL for the sampled ones that all results have */
    bool with_elapsed;           /* besides those */
    ebs_key_list keys;
    ebs_compared_figure figure;
    const ebs_filter *filter;
    ebs_query query; /* its shape, locator, filter and inlining */
} ebs_runs_request;

/* A result is a run, but the ranks of one job are one together. */
typedef struct {
    GPtrArray *profiles; /* by the keys: one for the sampled events, and one for each other */
    int64_t elapsed_ns;
} ebs_compared_run;

typedef struct {
    GArray *runs[2];    /* of ebs_compared_run: before, then after */
    GPtrArray *events;  /* names */
    GPtrArray *metrics; /* the names of those that all results define alike */
    ebs_key_list keys;
    ebs_compared_figure figure;
} ebs_runs;

ebs_error *ebs_runs_read(const ebs_runs_request *request, ebs_notices *notices, ebs_runs *runs);

void ebs_runs_clear(ebs_runs *runs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_runs, ebs_runs_clear)

/* The profile that has the event, and its series there. NULL for the elapsed time. */
const ebs_profile *ebs_run_profile(const ebs_compared_run *run, const char *event,
                                   uint32_t *series);

/* Whether it is each function's total that is compared. */
bool ebs_runs_by_total(const ebs_runs *runs, const char *event);

/* What share of each side the stack filter left; NULL if there is none. */
char *ebs_runs_describe_filter(const ebs_runs *runs);

/* Over the runs of one side. */
double ebs_runs_mean_elapsed(const ebs_runs *runs, int side);
