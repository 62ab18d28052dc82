/* The summary that `ebs run` ends with. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* The `limit` top functions by their recorded names, then the lines on samples and losses. */
ebs_error *ebs_print_hotspots(FILE *out, const char *result_path, size_t limit);
