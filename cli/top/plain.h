/* The display for a pipe or a file: tables, one set for each snapshot. */
#pragma once

#include "cli/top/figures.h"
#include "cli/top/link.h"

/* Returns when the run has ended, or nobody reads `out` any more. What the user should then be
 * told goes to `notices`. */
ebs_error *ebs_top_print(const ebs_top_settings *settings, ebs_top_link *link, FILE *out,
                         ebs_notices *notices);
