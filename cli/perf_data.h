/* Lets the commands that read results take perf.data files too. */
#pragma once

#include "base/error.h"

/* Writes the perf.data at `path`, or standard input for "-", to `fd` as a result. */
ebs_error *ebs_import_perf_data(const char *path, const char *const *symbol_paths, int fd);

/* Says the notices of the result at `path`. */
ebs_error *ebs_say_import_notices(const char *path);

/* Sets `*paths` to ./perf.data if that is there, and the folder has no result. */
void ebs_default_to_perf_data(GStrv *paths);

/* Imports each perf.data among `paths` into a nameless result, which then stands in for it. Both
 * lists may be NULL. */
ebs_error *ebs_import_perf_data_among(const char *const *paths, const char *const *symbol_paths);
