/* What top-down's metrics say about the hottest functions, in words. */
#pragma once

#include <stdio.h>

#include "analysis/profile/profile.h"

/* A sentence on each one's largest part, and what to run next. Prints nothing unless the profile is
 * a flat list of functions with top-down's metrics. */
ebs_error *ebs_print_bottlenecks(FILE *out, const ebs_profile *profile);
