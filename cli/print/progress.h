/* A run's progress, at the right edge of the terminal's current line, where it covers as little
 * as it can of what the application prints. */
#pragma once

#include "engine/run/run.h"

typedef struct {
    const ebs_plan *plan;
    const ebs_run *run;
    int64_t next_ns;
    int column; /* where it was last drawn; 0 if it never was */
} ebs_progress_line;

/* A step of the run's loop, which draws once a second. The context is an ebs_progress_line. */
void ebs_progress_step(void *context, ebs_loop *loop);
void ebs_progress_erase(const ebs_progress_line *line);
