/* A timeline as a picture for a terminal. */
#pragma once

#include <stdio.h>

#include "analysis/schedule/timeline.h"

/* Whose work a series covers: "machine", "application", or "selection" if `selected`, which tells
 * that a filter has left out some threads. */
const char *ebs_series_scope(const ebs_series *series, bool selected);

void ebs_draw_timeline(FILE *out, const ebs_timeline *timeline, const ebs_selection *selection,
                       bool selected);
