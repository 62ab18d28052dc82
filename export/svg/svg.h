/* The flame graph of a comparison. That of one selection is ebs_export_svg. */
#pragma once

#include "analysis/diff/matching.h"
#include "export/export.h"

typedef struct ebs_svg_comparison {
    const ebs_runs *runs; /* read as top-down trees; their first event is drawn */
    const ebs_matching *matching;
    const char *title;
    const char *note; /* or NULL */
} ebs_svg_comparison;

/* Draws the request's `comparison`. */
ebs_error *ebs_export_svg_comparison(const ebs_export_request *request, FILE *out,
                                     ebs_notices *notices);
