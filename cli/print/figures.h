/* Numbers and names as people read them in a table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/function_names.h"
#include "base/error.h"

typedef struct {
    char text[32];
} ebs_figure;

ebs_figure ebs_count_figure(uint64_t count);                /* "1,234,567" */
ebs_figure ebs_weight_figure(double weight, bool is_clock); /* "12.3 ms", "4.56 G", "9,090" */
ebs_figure ebs_pct_figure(double pct);                      /* "12.3%" */
ebs_figure ebs_ratio_figure(double ratio);                  /* three digits; empty for NaN */

/* In front of the name of an inlined part, below the function that holds it. */
#define EBS_INLINED_MARK "  inlined: "

/* "s" unless `count` is 1. */
const char *ebs_plural(uint64_t count);

/* "5", "2.5" or "5%", as the value of `option`. */
ebs_error *ebs_parse_percent(const char *option, const char *text, double *pct);

/* The value of --limit; with no text, `*rows` stays as it is. */
ebs_error *ebs_parse_limit(const char *text, uint64_t *rows);

/* The line under a table that was cut; nothing for 0. */
void ebs_print_left_out(size_t rows);
