/* The timeline's second pass: pours the results' spans into the cells that the first laid out. */
#pragma once

#include "analysis/schedule/timeline.h"

/* For a thread on each CPU, `timeline` comes with one series for each thread, with no cells, and
 * leaves with one for each thread and CPU that was seen. False in `fits` if those are too many. */
ebs_error *ebs_timeline_fill(ebs_timeline *timeline, ebs_selection *selection, bool *fits);

/* An empty array of ebs_series that frees what they hold. */
GArray *ebs_series_array_new(void);
