/* Counts and metrics as `stat` and `report` print them. For people, a whole run is a list; with
 * intervals, threads or CPUs, each of those is a line. */
#pragma once

#include "analysis/counts/counts.h"
#include "cli/print/figures.h"
#include "cli/print/table.h"

typedef struct {
    /* The caller's. */
    FILE *out;
    ebs_format format;
    ebs_key_set keys; /* thread, process, CPU and file */
    bool by_interval;
    const char *only; /* the name of one event or metric, or NULL */

    /* Starts as zeros. */
    ebs_table *records;
    bool has_header;
    bool any_scaled;
    size_t rows_printed;
} ebs_count_printer;

/* May be called again, for later intervals or other files. `threads` holds ebs_thread, or is NULL.
 */
void ebs_print_counts(ebs_count_printer *printer, const ebs_counts *counts, const GArray *threads,
                      const char *file);

void ebs_count_printer_finish(ebs_count_printer *printer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_count_printer, ebs_count_printer_finish)

/* `value` in the row's unit, for people. */
ebs_figure ebs_count_row_figure(const ebs_count_row *row, double value);

/* For CSV and JSON. */
void ebs_count_row_cell(ebs_table *table, const ebs_count_row *row, double value);
