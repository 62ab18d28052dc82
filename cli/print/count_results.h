/* `report` and `diff` on results of `ebs stat`, which hold counts and no samples. */
#pragma once

#include "analysis/counts/count_diff.h"
#include "cli/print/table.h"

/* `only` is the name of one event or metric, or NULL. */
ebs_error *ebs_report_counts(ebs_selection *selection, ebs_key_set keys, const char *only,
                             ebs_format format);

/* Prints `changes`, of ebs_count_change, in the columns that `diff` has for samples. */
void ebs_print_count_changes(const GArray *changes, ebs_format format);

/* Names each event that grew by more than `limit_pct`, and returns whether there was one. */
bool ebs_say_count_regressions(const GArray *changes, double limit_pct);
