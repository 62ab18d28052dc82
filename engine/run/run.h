/* A run that samples: the collector as a client of the loop, and the result's file. */
#pragma once

#include "engine/run/flight.h"

typedef struct ebs_run ebs_run;

/* Borrows `plan`, whose notices grow during the run. `output` is the pattern of -o, or NULL.
 * On success the application runs and the result has its name; on failure nothing has been started.
 * ebs's signals are blocked from here on. */
ebs_error *ebs_run_start(const ebs_plan *plan, const char *output, ebs_run **out);
void ebs_run_free(ebs_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_run, ebs_run_free)

/* To add clients to before recording, and to see to the application afterwards. */
ebs_loop *ebs_run_loop(const ebs_run *run);

/* For those clients. */
ebs_collector_status ebs_run_status(const ebs_run *run);

/* NULL without --keep and --rotate. */
ebs_flight *ebs_run_flight(const ebs_run *run);

/* For a client of a run with --keep: writes what is kept, up to this moment, to `fd` as a complete
 * result. It returns at once, and borrows `fd` until it calls `done` from the loop, or from
 * ebs_run_record once the loop has ended. */
void ebs_run_snapshot(ebs_run *run, int fd, ebs_snapshot_done done, void *context);

/* Runs the loop, and finishes the result. */
ebs_error *ebs_run_record(ebs_run *run);

/* A file, or with --keep or --rotate a folder. NULL if the result went to a device. */
const char *ebs_run_result_path(const ebs_run *run);
