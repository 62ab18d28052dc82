/* Finds result files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Adds the paths of the *.ebs files in `folder` to `paths`, with r2 before r10, and those of the
 * parts in folders with such a name. Finding none is an error. */
ebs_error *ebs_list_results(const char *folder, GPtrArray *paths);

/* The result in the current folder that was written last: a file, or a pattern. */
ebs_error *ebs_newest_result(char **path);

/* A name for some parts of a run (result/part.h), which bash expands to their paths. */
char *ebs_parts_pattern(const char *folder, uint32_t run, uint32_t first, uint32_t last);

/* Does that expansion. False if `pattern` is no such name, or matches nothing. */
bool ebs_expand_parts_pattern(const char *pattern, GPtrArray *paths);
