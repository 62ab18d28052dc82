/* Draws flame graphs as one SVG picture with no script, style sheet or font from elsewhere, so that
 * it looks the same wherever it is pasted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    uint32_t parent; /* a lower index; frame 0 is the root */
    const char *function;
    const char *module; /* or NULL */
    double weights[2];  /* with its callees; in a comparison, before and after */
    bool changed;       /* by more than sampling error */
} ebs_flame_frame;

typedef struct {
    GArray *frames; /* of ebs_flame_frame */
    const char *title;
    GPtrArray *notes; /* lines under the title */
    bool is_time;
    bool compares; /* draws both sides, and colours by change; else only the first weight is used */
} ebs_flame;

void ebs_flame_draw(const ebs_flame *flame, FILE *out);
