/* The branch records of a selection, summed by source and target. A sample has many records, and
 * each counts once whatever its sample weighs, so this is a table of its own and not a profile. */
#pragma once

#include "analysis/branches/counts.h"
#include "analysis/profile/labels.h"
#include "analysis/profile/profile.h"

/* One end of a branch. What is finer than the query's keys is NULL or 0. */
typedef struct {
    const char *name; /* "main+0x1c"; with a key for a place, that place's name */
    const char *module;
    const char *function;
    const char *file;
    uint64_t line;
    uint64_t address; /* in the module's own tables */
} ebs_branch_end;

typedef struct {
    ebs_branch_end source;
    ebs_branch_end target;
    size_t group; /* in `labels` */
    ebs_branch_counts counts;
} ebs_branch_row;

typedef struct {
    GPtrArray *rows; /* of ebs_branch_row, the most often taken first */
    ebs_branch_counts whole;
    uint64_t samples; /* that have records */
    ebs_labels *labels;
} ebs_branch_table;

/* Of the results, events and stacks that `profile` covers. Among `keys`, a function, line or module
 * sums the branches between those, and the other keys make groups. Texts are the selection's. */
ebs_error *ebs_branch_table_new(const ebs_profile *profile, ebs_key_set keys,
                                ebs_branch_table **out);
void ebs_branch_table_free(ebs_branch_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_branch_table, ebs_branch_table_free)
