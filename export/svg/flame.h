/* Draws flame graphs as one SVG picture with no script, style sheet or font from elsewhere, so that
 * it looks the same wherever it is pasted. */
#pragma once

#include <stdio.h>

#include "export/comparison.h"

typedef struct {
    GArray *frames; /* of ebs_tree_frame */
    const char *title;
    GPtrArray *notes; /* lines under the title */
    bool is_time;
    bool compares; /* draws both sides, and colours by change; else only the first weight is used */
} ebs_flame;

void ebs_flame_draw(const ebs_flame *flame, FILE *out);
