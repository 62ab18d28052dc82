/* The live source: opens a plan's events, drains their rings and feeds a recorder. Times are on the
 * rings' clock. */
#pragma once

#include <sys/resource.h>

#include "engine/live/target.h"
#include "engine/recorder/recorder.h"

typedef struct ebs_collector ebs_collector;

/* Opens rings and events, and attaches to the target. It borrows that; an application is held.
 * `sampling` says whether sampling will be on from the start. */
ebs_error *ebs_collector_new(const ebs_plan *plan, const ebs_target *target, bool sampling,
                             ebs_collector **out);
void ebs_collector_free(ebs_collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_collector, ebs_collector_free)

/* Starts the activity's clock and the file. Borrows `fd`. */
ebs_error *ebs_collector_start(ebs_collector *collector, int fd, bool sampling);

void ebs_collector_set_sampling(ebs_collector *collector, bool sampling);

/* Begins a region of the whole run, in place of the last. NULL begins none. */
void ebs_collector_set_phase(ebs_collector *collector, const char *name);

ebs_recorder *ebs_collector_recorder(const ebs_collector *collector);

/* Makes the next step write all that has come until then. */
void ebs_collector_flush_soon(ebs_collector *collector);

/* Drains the rings and does what is due. Returns when it wants to be called again at the latest. */
int64_t ebs_collector_step(ebs_collector *collector);

/* Stops the events and completes the file. `usage` is the application's, or NULL. */
ebs_error *ebs_collector_finish(ebs_collector *collector, ebs_stop_reason reason,
                                const struct rusage *usage);

typedef struct {
    int64_t epoch_ns; /* the activity's start */
    bool sampling;
    ebs_stop_reason stop_reason; /* set once a limit or an error has stopped it */
    uint64_t samples;
    uint64_t lost;
    uint64_t size;    /* of the file */
    unsigned threads; /* that it follows now */
    int filling_fd;   /* readable when a ring of samples or switches needs draining */
    int mappings_fd;  /* readable after any mapping, fork or exit */
    int regions_fd;   /* readable when a program begins its first region; or -1 */
} ebs_collector_status;

ebs_collector_status ebs_collector_get_status(const ebs_collector *collector);
