/* The options that commands which read results share. */
#pragma once

#include "cli/print/table.h"
#include "export/export.h"

typedef enum {
    EBS_TAKES_FORMAT = 1 << 0,  /* --format table|csv|json */
    EBS_TAKES_FILTERS = 1 << 1, /* --from, --to, --at, --interval, --thread, --pid and --cpu */
    EBS_TAKES_PATHS = 1 << 2,   /* --symbol-path and --source-map */
    EBS_TAKES_STACK_FILTERS = 1 << 3, /* --focus, --ignore, --hide, --no-kernel and --depth */
    EBS_TAKES_MODULE = 1 << 4,        /* --module, as one of those */
    EBS_TAKES_LIVE_FILTERS = 1 << 5,  /* only --thread, --cpu and --region */
    EBS_READS_STACKS =
        EBS_TAKES_FILTERS | EBS_TAKES_PATHS | EBS_TAKES_STACK_FILTERS | EBS_TAKES_MODULE,
} ebs_shared_options;

typedef struct {
    GStrv results; /* the operands */
    ebs_format format;
    ebs_filter filter;
    ebs_stack_options stack_options;
    char *depth;
    GStrv symbol_paths;
    GStrv source_maps;
    bool takes_counts;              /* the command reads results of `ebs stat` too */
    ebs_selection *selection;       /* set by ebs_reading_open */
    ebs_locator *locator;           /* set by ebs_reading_open */
    ebs_stack_filter *stack_filter; /* set by ebs_reading_open; NULL if none was given */
} ebs_reading_options;

/* Parses a command line with the command's `own` options, and the `shared` ebs_shared_options. */
ebs_error *ebs_reading_parse(GOptionContext *context, char **argv, const GOptionEntry *own,
                             unsigned shared, ebs_reading_options *reading);

/* The steps before and after parsing, for a command that parses its line itself. */
void ebs_reading_add_options(GOptionContext *context, unsigned shared,
                             ebs_reading_options *reading);
ebs_error *ebs_reading_read_options(ebs_reading_options *reading);

ebs_error *ebs_reading_open(ebs_reading_options *reading);

/* The same but for the selection, for a command that makes its own. */
ebs_error *ebs_reading_prepare(ebs_reading_options *reading);

/* For when the stacks have been read: whether each pattern matched something. */
ebs_error *ebs_reading_check_patterns(const ebs_reading_options *reading);

/* The same for a `command` that reads one result alone. */
ebs_error *ebs_reading_open_one(ebs_reading_options *reading, const char *command, ebs_view **view);

/* Writes the open results to `path`; `request` needs no selection, locator or filter. */
ebs_error *ebs_reading_export(const ebs_reading_options *reading, ebs_exporter exporter,
                              ebs_export_request request, const char *path);

/* Says what was found wrong with the results and their binaries, and frees everything. */
void ebs_reading_close(ebs_reading_options *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_reading_options, ebs_reading_close)
