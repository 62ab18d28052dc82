/* Looks through a run's batches for what its triggers name. Times are the result's. */
#pragma once

#include "activity/trigger.h"
#include "base/notices.h"
#include "result/writer.h"

typedef struct {
    const ebs_trigger *trigger;
    int64_t start_ns; /* of the wait, the region or the high use */
    int64_t at_ns;    /* when it had gone on for too long */
    const char *text; /* "thread worker (701) waited 203 ms" */
} ebs_firing;

typedef struct {
    const GArray *triggers; /* borrowed */
    const GArray *tids; /* borrowed; of pid_t: whose waits count where a trigger names no thread.
                         * With none, anyone's waits for a lock do. */
    const ebs_setup *setup;                                 /* borrowed */
    void (*fired)(void *context, const ebs_firing *firing); /* once for each wait or region */
    void *context;
} ebs_watch_options;

typedef struct ebs_watch ebs_watch;

ebs_watch *ebs_watch_new(const ebs_watch_options *options);
void ebs_watch_free(ebs_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_watch, ebs_watch_free)

/* Give it every batch, with its frames named. `has_all_marks` says that none before the batch's
 * time is still to come, so that a region with no end is really open. */
void ebs_watch_batch(ebs_watch *watch, const ebs_batch *batch, bool has_all_marks);

/* The latest time at which something that fired was still going on. */
int64_t ebs_watch_lasted_until(const ebs_watch *watch);

/* Names each trigger of this kind whose thread or region has not been seen. */
void ebs_watch_note_unseen(const ebs_watch *watch, ebs_trigger_kind kind, ebs_notices *notices);
