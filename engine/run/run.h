/* A run that samples: the collector as a client of the loop, and the result's file. */
#pragma once

#include "engine/live/collector.h"
#include "engine/run/loop.h"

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

/* Runs the loop, and finishes the result. */
ebs_error *ebs_run_record(ebs_run *run);

/* NULL if the result went to a device. */
const char *ebs_run_result_path(const ebs_run *run);
