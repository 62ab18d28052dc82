/* Draws quantities over time, one line of characters for each. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>

/* Beside these, a level runs from 0 to 1. */
#define EBS_LEVEL_ABSENT (-1.0)
#define EBS_LEVEL_UNKNOWN NAN

enum {
    EBS_STRIP_WIDTH = 50 /* levels that fit beside a title and a note on 80 columns */
};

typedef struct ebs_strips ebs_strips;

/* Each strip will have `count` levels, each `step_ns` long. */
ebs_strips *ebs_strips_new(int64_t start_ns, int64_t step_ns, size_t count);

/* `title` and `note` must be printable. */
void ebs_strips_add(ebs_strips *strips, const char *title, const double *levels, const char *note);

/* Prints the strips, the time axis and the key to any special marks, and frees them. */
void ebs_strips_finish(ebs_strips *strips, FILE *out);
