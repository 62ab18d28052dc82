/* --from, --to, --at and --interval: which stretch of a recording they mean. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t interval_ns; /* 0 if not given */
} ebs_time_range;

typedef struct {
    int64_t begins_ns; /* 0, unless the start of the run was dropped */
    int64_t sampling_start_ns;
    int64_t sampling_end_ns;
    int64_t end_ns; /* of the activity, which may have ended paused */
} ebs_time_extent;

/* Whether some time counts back from the end, as -5s does. */
bool ebs_time_filter_needs_end(const ebs_filter *filter);

/* Times count from the start of `origin`. Of `recorded` it takes `begins_ns`, and `end_ns` if it
 * needs that. */
ebs_error *ebs_time_filter_parse(const ebs_filter *filter, const ebs_setup *origin,
                                 const ebs_time_extent *recorded, ebs_time_range *range);

/* An error, with the valid range, if a time lies outside what was recorded. */
ebs_error *ebs_time_filter_check(const ebs_filter *filter, const ebs_setup *origin,
                                 const ebs_time_range *range, const ebs_time_extent *recorded);
