/* The figures as rows and columns, for the screen and for plain tables alike. */
#pragma once

#include "cli/top/figures.h"

typedef struct {
    const char *name;  /* in CSV and JSON; NULL if it is only for people */
    const char *title; /* for people; NULL if it is only for programs */
    bool is_text;
    bool rises;    /* it is sorted from the least, as names and IDs are */
    bool is_minor; /* among the first to go from a narrow screen */
    int decimals;  /* of its value */
} ebs_top_column;

typedef struct {
    const char *text; /* for people, not yet made printable; NULL if the cell is empty */
    double value;     /* NaN for a text, and if the cell is empty */
} ebs_top_cell;

typedef struct {
    const char *identity; /* the same in each snapshot */
    ebs_top_query opens;  /* what lies behind the row; the figures' own query if nothing does */
    double activity;      /* its time on a CPU or its total, which orders rows that are equal */
    ebs_top_cell cells[]; /* by column */
} ebs_top_row;

typedef struct {
    GArray *columns; /* of ebs_top_column */
    GPtrArray *rows;
    bool is_tree; /* its order is fixed */
    guint lead;   /* the column to sort by, unless the user chooses */
    GStringChunk *texts;
} ebs_top_rows;

/* They borrow from `figures`. */
ebs_error *ebs_top_rows_new(const ebs_top_figures *figures, uint32_t series, ebs_top_rows **out);
void ebs_top_rows_free(ebs_top_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_top_rows, ebs_top_rows_free)

static inline const ebs_top_column *ebs_top_column_at(const ebs_top_rows *rows, guint index)
{
    return &g_array_index(rows->columns, ebs_top_column, index);
}

/* By its title; the lead column for any other, and for NULL. */
guint ebs_top_find_column(const ebs_top_rows *rows, const char *name);

void ebs_top_rows_sort(ebs_top_rows *rows, guint column, bool reversed);

/* Whether one of its names or IDs holds `text`, in any letter case. */
bool ebs_top_row_matches(const ebs_top_rows *rows, const ebs_top_row *row, const char *text);
