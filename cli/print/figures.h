/* What tables for people share: their figures and names, and the options that cut them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/function_names.h"
#include "base/error.h"
#include "base/figures.h"

/* In front of the name of an inlined part, below the function that holds it. */
#define EBS_INLINED_MARK "  inlined: "

/* "5", "2.5" or "5%", as the value of `option`. */
ebs_error *ebs_parse_percent(const char *option, const char *text, double *pct);

/* The value of --limit; with no text, `*rows` stays as it is. */
ebs_error *ebs_parse_limit(const char *text, uint64_t *rows);

/* The line under a table that was cut; nothing for 0. */
void ebs_print_left_out(size_t rows);
