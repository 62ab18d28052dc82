/* A profile's rows in the order of a report. */
#pragma once

#include "analysis/profile/profile.h"

typedef struct {
    uint32_t series;  /* gives the order */
    bool any_series;  /* keep rows that have weight in other series only */
    bool by_total;    /* a flat list; a tree's order is given by its direction */
    size_t limit;     /* keep the heaviest rows alone; 0 for all */
    double least_pct; /* keep only rows with at least this share */
    uint32_t depth;   /* keep only this many levels of a tree; 0 for all */
} ebs_row_choice;

typedef struct {
    const ebs_label *place; /* the same as `group` where no key names a place */
    const ebs_label *group;
    uint32_t node;       /* for ebs_profile_spread */
    uint32_t depth : 30; /* 0 for a root; in a flat list, 1 for an inlined part of the row above */
    uint32_t first : 1;  /* among the rows under its parent */
    uint32_t last : 1;
    ebs_sums sums[]; /* by series */
} ebs_row;

typedef struct ebs_rows ebs_rows;

/* Where a profile is in parts, this reads its results again, and many rows go to a temporary file.
 */
ebs_error *ebs_rows_new(const ebs_profile *profile, const ebs_row_choice *choice, ebs_rows **out);
void ebs_rows_free(ebs_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_rows, ebs_rows_free)

size_t ebs_rows_count(const ebs_rows *rows);
size_t ebs_rows_left_out(const ebs_rows *rows);

typedef void (*ebs_row_visitor)(void *context, const ebs_row *row);

/* The heaviest first, and a tree depth first. */
ebs_error *ebs_rows_visit(ebs_rows *rows, ebs_row_visitor visit, void *context);
