/* What the files behind analysis/profile/rows.h share. Rows are stored in sorted runs, which are
 * put in order as they are read back: a flat list has a run for each part, and trees one for each
 * group.
 */
#pragma once

#include "analysis/profile/rows.h"
#include "analysis/spool.h"

/* What gives a row its place. */
typedef struct {
    double weight; /* in the series that gives the order */
    double share;  /* the most that it has of any series that counts */
    double tie;
    const ebs_label *place;
    const ebs_label *group;
} ebs_row_key;

typedef struct {
    ebs_row_key group; /* for a tree */
    uint64_t offset;   /* in the spool */
    size_t count;
} ebs_row_run;

struct ebs_rows {
    const ebs_profile *profile;
    ebs_row_choice choice;
    size_t row_size;

    GMutex lock; /* for all below */
    ebs_labels *labels;
    ebs_spool *spool;
    GArray *runs;   /* of ebs_row_run */
    GArray *shares; /* of double: for trees with a limit, at least its number of the greatest */
    double cut_pct; /* the last row within the limit has this share, or a greater one */
    size_t present; /* before the choice */
    size_t stored;
    ebs_error *error;
};

static inline ebs_row *ebs_row_at(const ebs_rows *rows, void *first, size_t index)
{
    return (ebs_row *)((char *)first + index * rows->row_size);
}

/* Fills in the key's figures. False if the row has nothing in the series that count. */
bool ebs_row_weigh(const ebs_rows *rows, const ebs_sums *sums, uint32_t node, ebs_row_key *key);

/* For sorting anything that starts with an ebs_row_key. */
int ebs_row_key_compare(const void *left, const void *right);
