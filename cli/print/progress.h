/* A run's progress, at the right edge of the terminal's current line, where it covers as little
 * as it can of what the application prints. */
#pragma once

#include "engine/run/run.h"

typedef struct {
    const ebs_plan *plan;
    int column; /* where it was last drawn; 0 if it never was */
} ebs_progress_line;

/* For ebs_run_record; the context is an ebs_progress_line. */
void ebs_progress_show(void *context, const ebs_progress *progress);
void ebs_progress_erase(const ebs_progress_line *line);
