/* Turns a perf.data file into a result, through the same recorder as a live run. */
#pragma once

#include "engine/perfdata/header.h"

/* Writes the result of `path` to `fd`. A file that is cut short or damaged part-way gives what is
 * there, with a notice in the result. `symbol_paths` may be NULL. */
ebs_error *ebs_perf_import(const char *path, const char *const *symbol_paths, int fd);
