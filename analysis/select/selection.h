/* Results and the filters that all reading commands share. */
#pragma once

#include "analysis/select/losses.h"
#include "analysis/select/region_filter.h"

/* The filters as the user typed them; NULL where not given. List entries may hold commas. */
typedef struct {
    char *from;
    char *to;
    char *at;
    char *interval;
    GStrv threads;
    GStrv pids;
    GStrv cpus;
    GStrv regions; /* whole names, which may hold commas */
    char *slowest;
} ebs_filter;

/* The end of a range that has none. Offsets can be added to it. */
#define EBS_FOREVER (INT64_MAX / 2)

typedef struct ebs_selection ebs_selection;

/* One open result, with the filters worked out for it. Free it before its selection. */
typedef struct {
    ebs_result *result;
    int64_t from_ns;         /* in the result's own time; from_ns <= t < to_ns */
    int64_t to_ns;           /* EBS_FOREVER without --to or --at */
    int64_t offset_ns;       /* add to the result's times to line it up with the earliest result */
    bool *threads;           /* by thread ID: selected; never a foreign one */
    bool *cpus;              /* by CPU number: selected; NULL without --cpu */
    bool filtered;           /* some filter was given */
    ebs_span_ends span_ends; /* for ebs_view_scan_spans; EBS_SPANS_CUT as it is opened */
    ebs_view_regions *regions;
    ebs_selection *selection;
    size_t index; /* in the selection */
} ebs_view;

void ebs_view_free(ebs_view *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_view, ebs_view_free)

static inline bool ebs_view_has(const ebs_view *view, uint32_t thread, int32_t cpu)
{
    return view->threads[thread] && (!view->cpus || (cpu >= 0 && view->cpus[cpu]));
}

/* ebs_result_scan_samples, with the filters applied. */
void ebs_view_scan_samples(const ebs_view *view, ebs_sample_visitor visit, void *context);

/* ebs_result_scan_spans over the view's range, with only the pieces that --region keeps. The other
 * filters are the visitor's to apply. */
void ebs_view_scan_spans(const ebs_view *view, ebs_span_visitor visit, void *context);

/* `paths` are files or folders; with none, the newest result in the current folder. The parts of
 * one run with --keep or --rotate make one result, of those that the times call for. A filter that
 * is malformed, or that matches nothing in any result, is a usage error that gives the valid range
 * or names. Results are opened one at a time, so that a thousand take no more memory than a few. */
ebs_error *ebs_selection_new(const char *const *paths, const ebs_filter *filter,
                             ebs_selection **selection);
void ebs_selection_free(ebs_selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_selection, ebs_selection_free)

size_t ebs_selection_count(const ebs_selection *selection);
const char *ebs_selection_path(const ebs_selection *selection, size_t index);
const ebs_setup *ebs_selection_setup(const ebs_selection *selection, size_t index);

/* The setup of the result that started first, whose start is time 0 for all. */
const ebs_setup *ebs_selection_origin(const ebs_selection *selection);

/* How much later than the origin a result started. */
int64_t ebs_selection_offset_ns(const ebs_selection *selection, size_t index);

/* Whether --thread, --pid or --cpu was given. */
bool ebs_selection_chooses_threads(const ebs_selection *selection);

/* --interval, or 0 if it was not given. */
int64_t ebs_selection_interval_ns(const ebs_selection *selection);

/* Safe to call from several threads at once. */
ebs_error *ebs_selection_open(ebs_selection *selection, size_t index, ebs_view **view);

/* From now on, calls `closing` for each view just before it is freed, one at a time. NULL ends
 * that. */
void ebs_selection_on_close(ebs_selection *selection,
                            void (*closing)(void *context, const ebs_view *view), void *context);

/* A copy that lives as long as the selection; equal texts get one pointer. Safe in threads. */
const char *ebs_selection_keep(ebs_selection *selection, const char *text);

/* The warnings of every view that has been freed, each with its file's name. */
const ebs_notices *ebs_selection_warnings(const ebs_selection *selection);

/* A result's losses, as its last freed view knew them. */
const ebs_losses *ebs_selection_losses(const ebs_selection *selection, size_t index);
