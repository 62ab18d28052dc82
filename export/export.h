/* Results in other programs' formats. Each format streams: memory follows distinct stacks, not
 * samples. */
#pragma once

#include <stdio.h>

#include "analysis/quality.h"
#include "analysis/source/locator.h"
#include "analysis/stack_filter.h"

typedef struct {
    ebs_selection *selection;
    ebs_locator *locator;
    ebs_stack_filter *stack_filter; /* or NULL */
    const ebs_quality *quality;     /* of the results read so far; set by ebs_export_to_file */
    const char *event;    /* as `report --event` takes it, or NULL for the format's default */
    uint64_t most_detail; /* the samples, and the switches, that a page keeps one by one; 0 for the
                             default */
    bool without_source;  /* a page gets no text of source files */
    const struct ebs_comparison *comparison; /* for `ebs diff` alone */
} ebs_export_request;

/* An exporter need not check its writes to `out`: ebs_export_to_file does. */
typedef ebs_error *(*ebs_exporter)(const ebs_export_request *request, FILE *out,
                                   ebs_notices *notices);

ebs_error *ebs_export_folded(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_html(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_perf(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_perf_script(const ebs_export_request *request, FILE *out,
                                  ebs_notices *notices);
ebs_error *ebs_export_perfetto(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_pprof(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_sqlite(const ebs_export_request *request, FILE *out, ebs_notices *notices);
ebs_error *ebs_export_svg(const ebs_export_request *request, FILE *out, ebs_notices *notices);

/* These two write the request's `comparison`. The picture has its first event alone. */
ebs_error *ebs_export_svg_comparison(const ebs_export_request *request, FILE *out,
                                     ebs_notices *notices);
ebs_error *ebs_export_html_comparison(const ebs_export_request *request, FILE *out,
                                      ebs_notices *notices);

/* Runs `exporter` into a file that only its owner can read, and that gets the name `path` only
 * once it is whole. Never replaces one of the request's results. Standard output ("-"), a pipe or
 * a device is written directly. */
ebs_error *ebs_export_to_file(ebs_exporter exporter, const ebs_export_request *request,
                              const char *path, ebs_notices *notices);
