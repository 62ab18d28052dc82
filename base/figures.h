/* Numbers as people read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char text[32];
} ebs_figure;

ebs_figure ebs_count_figure(uint64_t count);                /* "1,234,567" */
ebs_figure ebs_weight_figure(double weight, bool is_clock); /* "12.3 ms", "4.56 G", "9,090" */
ebs_figure ebs_pct_figure(double pct);                      /* "12.3%" */
ebs_figure ebs_ratio_figure(double ratio);                  /* three digits; empty for NaN */

/* "s" unless `count` is 1. */
const char *ebs_plural(uint64_t count);
