/* How often each branch of a listed function was taken and mispredicted. */
#pragma once

#include "analysis/annotate/annotate.h"
#include "analysis/frames.h"

/* Counts the branch records in the samples of `event` that `frames` keeps. `annotations` must have
 * their instructions. */
void ebs_annotate_branches(const ebs_view *view, uint32_t event, ebs_frames *frames,
                           GPtrArray *annotations);
