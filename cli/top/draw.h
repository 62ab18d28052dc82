/* Paints the screen with ncurses. */
#pragma once

#include "cli/top/rows.h"

typedef struct {
    const ebs_top_query *query;
    const ebs_key *const *tabs;
    size_t tab_count;
    const ebs_top_figures *figures; /* NULL, like `rows`, when `obstacle` says why */
    const ebs_top_rows *rows;
    const char *obstacle;
    uint64_t lost; /* since the start */

    const GPtrArray *listed; /* the rows that pass the filter, in order */
    guint cursor;
    guint sort_column;
    bool reversed;
    const char *filter;
    bool editing;        /* the filter */
    const char *state;   /* "paused", or NULL */
    const char *message; /* in place of the keys, or NULL */
    bool help;
} ebs_top_picture;

/* Moves `*first_row` to keep the cursor in sight. Returns how many rows have room. */
int ebs_top_draw(const ebs_top_picture *picture, guint *first_row);
