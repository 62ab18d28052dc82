/* Utilisation over time, from context switches. Times count from the selection's origin. */
#pragma once

#include "analysis/schedule/caveats.h"
#include "analysis/schedule/group.h"
#include "analysis/schedule/states.h"

enum {
    EBS_TIMELINE_MOST_ROWS = 1000000
};

typedef struct {
    int64_t ns[EBS_STATE_COUNT];
    int64_t peak_ppm; /* for a CPU: how busy its busiest millisecond was, in millionths */
} ebs_cell;

/* One group's line through time. */
typedef struct {
    ebs_group group;
    ebs_window life;
    bool has_wakers;
    bool whole_machine;
    GArray *recorded; /* of ebs_window: when sampling was on */
    GArray *unknown;  /* of ebs_window, or NULL: for a CPU, when its records were lost */
    int64_t first;    /* the interval of cells[0] */
    int64_t count;
    ebs_cell *cells;
} ebs_series;

typedef struct {
    ebs_key_set grouping;
    int64_t start_ns; /* of interval 0 */
    int64_t interval_ns;
    int64_t intervals;
    GArray *series; /* of ebs_series, in the order of their groups */
} ebs_timeline;

typedef struct {
    ebs_key_set grouping;
    int64_t interval_ns;    /* 0 to choose a round one */
    int64_t most_intervals; /* when choosing */
    bool from_range;        /* start at the range's start, not at a multiple of the interval */
} ebs_timeline_request;

/* Too many rows are a usage error, found before any switch is read. */
ebs_error *ebs_timeline_new(ebs_selection *selection, const ebs_timeline_request *request,
                            ebs_caveats *caveats, ebs_timeline **timeline);
void ebs_timeline_free(ebs_timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_timeline, ebs_timeline_free)

/* Whether its series are CPUs, and not threads or sets of them. */
static inline bool ebs_timeline_of_cpus(const ebs_timeline *timeline)
{
    return (timeline->grouping & EBS_BY_CPU) && !(timeline->grouping & EBS_BY_THREAD);
}

/* One series over some intervals. */
typedef struct {
    const ebs_series *series;
    int64_t time_ns;
    int64_t recorded_ns;
    double pct[EBS_STATE_COUNT]; /* of `recorded_ns`; a CPU has only running and unknown */
    /* For a CPU: of the time that is known; NaN if there is none. */
    double average_pct;
    double maximum_pct;
} ebs_timeline_row;

/* Sums the intervals from `first` up to `end`. False if nothing of the series was recorded then. */
bool ebs_timeline_read(const ebs_timeline *timeline, const ebs_series *series, int64_t first,
                       int64_t end, ebs_timeline_row *row);

/* For sorting rows. */
int ebs_timeline_busiest_first(const void *a, const void *b);

typedef void (*ebs_timeline_visitor)(void *context, const ebs_timeline_row *row);

/* Visits each interval's rows, in order of time. */
void ebs_timeline_visit(const ebs_timeline *timeline, ebs_timeline_visitor visit, void *context);
