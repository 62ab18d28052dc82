/* Reads a result file. Opening loads what holds for the whole run; samples and switches are
 * streamed. Every ID that a reader hands out has been checked against its table.
 *
 * Functions, frames, stacks, mappings and variables are those of one segment, and a scan replaces
 * them as it moves on. So a visitor may look up the stack that it is given, but whoever keeps such
 * an ID for later, or keeps a table by such IDs, must watch for the segment's end. A visitor may
 * not start another scan of the same result. Texts live as long as the result. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "result/input.h"
#include "result/model.h"

typedef struct {
    char *path;
    uint32_t format_version;
    uint64_t file_size;
    unsigned file_count; /* more than 1 for the parts of a run with --keep or --rotate */
    /* The run ended in order and no damage has been met. A scan that meets a damaged chunk skips
     * it, clears this and adds to `warnings`. */
    bool complete;
    bool still_recording;  /* that is all that keeps it from being complete */
    ebs_notices *warnings; /* about the file itself: cut short, damaged */

    ebs_setup *setup;
    ebs_totals totals;
    int64_t kept_from_ns;      /* 0, unless the run's earlier segments were dropped or not opened */
    int64_t sampling_start_ns; /* of the first window; both 0 if there is none */
    int64_t sampling_end_ns;   /* of the last window */
    ebs_notices *notices;

    GArray *modules; /* of ebs_module */
    GArray *threads; /* of ebs_thread */
    GArray *windows; /* of ebs_window, by time */
    GArray *gaps;    /* of ebs_gap, by start */
    GArray *periods; /* of ebs_period_change, by time */
    GArray *stolen;  /* of ebs_stolen_time: by the second, or in a long run by the segment */

    /* Of the segment at hand. Each may hold one thing twice. */
    GArray *functions; /* of ebs_function */
    GArray *frames;    /* of ebs_frame */
    GArray *stacks;    /* of ebs_stack_node */

    struct ebs_result_file *file; /* the reader's own */
} ebs_result;

ebs_error *ebs_result_open(const char *path, ebs_result **out);
ebs_error *ebs_result_open_input(const char *name, ebs_input *input, ebs_result **out);
void ebs_result_free(ebs_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_result, ebs_result_free)

/* Reads only the setup, and the time at which the first segment begins. That is much cheaper than
 * opening. */
ebs_error *ebs_result_peek(const char *path, ebs_setup **setup, int64_t *begins_ns);

/* Checks the chunks that opening did not read. */
void ebs_result_verify(ebs_result *result);

/* Calls `ends` whenever a scan is about to replace the segment's tables, while they still hold:
 * the moment to use up the IDs that were kept, and to empty tables by ID. The next segment's tables
 * may be larger. The latest watch is called first. None is called when a scan finishes, since the
 * last segment then stays at hand. */
typedef struct ebs_segment_watch ebs_segment_watch;
ebs_segment_watch *ebs_result_watch_segments(const ebs_result *result, void (*ends)(void *context),
                                             void *context);
void ebs_segment_watch_free(ebs_segment_watch *watch); /* before or after its result */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_segment_watch, ebs_segment_watch_free)

typedef void (*ebs_sample_visitor)(void *context, const ebs_sample *sample);

/* Visits the samples with from_ns <= time < to_ns, in order of time. */
void ebs_result_scan_samples(ebs_result *result, int64_t from_ns, int64_t to_ns,
                             ebs_sample_visitor visit, void *context);

typedef void (*ebs_mark_visitor)(void *context, const ebs_mark *mark);

/* Visits the marks before `to_ns`, each thread's in order. Of those before `from_ns` it may leave
 * out any whole region or instant, but never the begin of a region that is still open then. */
void ebs_result_scan_marks(ebs_result *result, int64_t from_ns, int64_t to_ns,
                           ebs_mark_visitor visit, void *context);

typedef void (*ebs_count_visitor)(void *context, const ebs_recorded_count *count);

/* Visits the counts with start < to_ns and end >= from_ns, in the order of writing. */
void ebs_result_scan_counts(ebs_result *result, int64_t from_ns, int64_t to_ns,
                            ebs_count_visitor visit, void *context);

/* Fills `frames` with the frame IDs of `stack`, the leaf first, and returns their number.
 * `root` gets one of EBS_ROOT_*. */
size_t ebs_result_unfold(const ebs_result *result, uint32_t stack, uint32_t frames[EBS_MAX_DEPTH],
                         uint32_t *root);

static inline const ebs_recorded_event *ebs_result_event(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->setup->events, ebs_recorded_event, id);
}

static inline const ebs_module *ebs_result_module(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->modules, ebs_module, id);
}

static inline const ebs_function *ebs_result_function(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->functions, ebs_function, id);
}

static inline const ebs_frame *ebs_result_frame(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->frames, ebs_frame, id);
}

static inline const ebs_stack_node *ebs_result_stack(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->stacks, ebs_stack_node, id);
}

static inline const ebs_thread *ebs_result_thread(const ebs_result *result, uint32_t id)
{
    return &g_array_index(result->threads, ebs_thread, id);
}
