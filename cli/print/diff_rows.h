/* What `ebs diff` prints. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/print/figures.h"
#include "cli/print/table.h"

/* `limit` is the number of functions of each event, or 0 for all. Where it is not `strict`,
 * significant rows pass it. A table ends with a summary. */
void ebs_print_diff(const ebs_runs *runs, const ebs_diff *diff, ebs_format format, uint64_t limit,
                    bool strict);

/* "+12.5%", or "new". */
ebs_figure ebs_change_figure(const ebs_diff_row *row);

/* "parse_line", or "[total], region parse". */
char *ebs_diff_row_name(const ebs_runs *runs, const ebs_diff_row *row);
