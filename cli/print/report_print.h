/* The forms in which `ebs report` prints a profile. */
#pragma once

#include "analysis/profile/shares.h"
#include "cli/print/report_keys.h"

typedef struct {
    const ebs_profile *profile;
    const ebs_report_keys *keys;
    ebs_row_choice choice;
    bool never_empty; /* show the heaviest rows if none has the least share */
    ebs_format format;
    FILE *out;
} ebs_report;

/* CSV or JSON: one row for each key and event, event after event. */
ebs_error *ebs_report_print_records(const ebs_report *report);

/* In any format: the table of `--by branch`, for the results and events of the profile. */
ebs_error *ebs_report_print_branches(const ebs_report *report);

/* For people: events side by side, but tracepoints and probes one after another. These two give the
 * number of rows that they left out. */
ebs_error *ebs_report_print_table(const ebs_report *report, size_t *left_out);
ebs_error *ebs_report_print_imbalance(const ebs_report *report, size_t *left_out);
