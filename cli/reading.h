/* The options that commands which read results share. */
#pragma once

#include "analysis/locator.h"
#include "analysis/selection.h"
#include "cli/table.h"

typedef struct {
    ebs_filter filter;
    GStrv symbol_paths;
    GStrv source_maps;
    ebs_selection *selection; /* set by ebs_reading_open */
    ebs_locator *locator;     /* set by ebs_reading_open */
} ebs_reading_options;

/* --from, --to, --at, --interval, --thread, --pid and --cpu. */
void ebs_reading_add_filters(GOptionContext *context, ebs_reading_options *reading);

/* --symbol-path and --source-map. */
void ebs_reading_add_paths(GOptionContext *context, ebs_reading_options *reading);

/* Adds --format and the filters to `context`, and parses a command line whose operands are
 * `results`. */
ebs_error *ebs_reading_parse(GOptionContext *context, char **argv, ebs_reading_options *reading,
                             ebs_format *format, GStrv *results);

ebs_error *ebs_reading_open(ebs_reading_options *reading, char *const *results);

/* Says what was found wrong with the results and their binaries, and frees everything. */
void ebs_reading_close(ebs_reading_options *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_reading_options, ebs_reading_close)
