/* Carries a plan out: launches or attaches, collects until a condition is met, and then ends or
 * waits for the application. */
#pragma once

#include "engine/plan/plan.h"

typedef struct ebs_run ebs_run;

typedef struct {
    int64_t elapsed_ns;
    uint64_t samples;
    uint64_t lost;
    uint64_t size;
    bool sampling;
} ebs_progress;

/* Borrows `plan`, whose notices grow during the run. `output` is the pattern of -o, or NULL.
 * On success the application runs and the result has its name; on failure nothing has been started.
 * ebs's signals are blocked from here on. */
ebs_error *ebs_run_start(const ebs_plan *plan, const char *output, ebs_run **out);
void ebs_run_free(ebs_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_run, ebs_run_free)

/* Returns once the result is finished, and the application ended if the activity says so. Calls
 * `show`, unless it is NULL, about once a second. */
ebs_error *ebs_run_record(ebs_run *run, void (*show)(void *context, const ebs_progress *progress),
                          void *context);

/* NULL if the result went to a device. */
const char *ebs_run_result_path(const ebs_run *run);

/* The launched application's PID while it runs, else 0. */
pid_t ebs_run_application(ebs_run *run);

/* Waits for the application, passing signals on and answering --control. */
void ebs_run_wait(ebs_run *run);

/* The application's, if it has ended by itself; otherwise 0. */
int ebs_run_status(const ebs_run *run);
