/* Where a critical path ends, and which thread stands for a process that exits. */
#pragma once

#include "analysis/select/selection.h"
#include "base/units.h"

/* Within this long of a call of exit, no thread of the process runs user code any more. */
#define EBS_LONGEST_TO_NOTICE_EXIT_NS (2 * EBS_MS)

/* A path that is on `thread` at `end_ns`, to be traced back as far as `start_ns`. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread;
} ebs_path_end;

/* Of ebs_path_end, the latest first, and none overlapping. Adds to the result's warnings where the
 * choice was open. */
GArray *ebs_find_path_ends(const ebs_view *view);

/* By process: the thread whose exit ended the others, or EBS_NONE if the process did not end. */
uint32_t *ebs_find_exiting_threads(const ebs_view *view);
