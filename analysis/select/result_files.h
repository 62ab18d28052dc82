/* Finds result files. */
#pragma once

#include "base/error.h"

/* Adds the paths of the *.ebs files in `folder` to `paths`, with r2 before r10. Finding none is an
 * error. */
ebs_error *ebs_list_results(const char *folder, GPtrArray *paths);

/* The result in the current folder that was written last. */
ebs_error *ebs_newest_result(char **path);
