/* What the ordinary analyses say about the last seconds of a snapshot. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/schedule/timeline.h"
#include "cli/reading.h"

/* What the command line has settled for the display. */
typedef struct {
    const ebs_reading_options *reading; /* the format, filters and locator */
    int64_t window_ns;
    const ebs_key *key;  /* the first to show; NULL for a row for each event */
    bool has_key;        /* by --by */
    GPtrArray *measures; /* the names of those that can be shown */
    guint sampled;       /* how many of those, at the start, are sampled events */
    const char *event;   /* the first to show */
    bool has_event;      /* by --event */
    const char *sort;    /* a column's title, or NULL */
    uint64_t limit;      /* of plain rows; 0 for all */
    const char *output;  /* the pattern of -o, or NULL */
} ebs_top_settings;

/* What is looked at. Its texts are borrowed. */
typedef struct {
    const ebs_key *key; /* NULL for a row for each event */
    const char *event;
    const char *function; /* whose callers and callees are wanted, or NULL */
    /* In place of the command line's filters of the same names; or NULL. */
    const char *thread;
    const char *pid;
    const char *cpu;
    const char *region;
} ebs_top_query;

typedef struct {
    ebs_top_query query;
    char *mismatch; /* why the filters match nothing now, in which case there is nothing else */
    bool is_off;    /* the reason is that nothing was sampled in the window */

    ebs_selection *selection;
    ebs_stack_filter *filter;
    ebs_profile *profile; /* has every sampled event, unless the query's is a derived measure */
    GArray *times;        /* of ebs_thread_times; empty unless the key is thread or process */
    ebs_timeline *timeline;
    GArray *cpus; /* of ebs_timeline_row; empty without context switches */

    int64_t end_ns;      /* since the start */
    ebs_losses losses;   /* in the window */
    ebs_notices *doubts; /* the run's notices too */
} ebs_top_figures;

ebs_error *ebs_top_figures_new(const ebs_top_settings *settings, int snapshot,
                               const ebs_top_query *query, ebs_top_figures **out);
void ebs_top_figures_free(ebs_top_figures *figures);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_top_figures, ebs_top_figures_free)

const ebs_key *ebs_top_key(ebs_key_bit bit);

/* The profile's series for the query's event. */
uint32_t ebs_top_series(const ebs_top_figures *figures);

/* "01:23:45  last 5.0 s of ./app" */
char *ebs_top_describe_window(const ebs_top_figures *figures);

/* "cpu-clock: 4.98 s in 4,980 samples" */
char *ebs_top_describe_event(const ebs_top_figures *figures, uint32_t series);

/* `lost` is since the start. */
char *ebs_top_describe_losses(const ebs_top_figures *figures, uint64_t lost);
