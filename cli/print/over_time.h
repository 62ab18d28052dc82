/* The drawing that --over-time adds to the summary of a run. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Draws each event's samples over time; where no event was sampled, each CPU's utilisation. */
ebs_error *ebs_print_over_time(FILE *out, const char *result_path);
