/* The columns that say what a row of `ebs report` is about. */
#pragma once

#include "analysis/profile/rows.h"
#include "cli/print/table.h"

enum {
    EBS_MOST_KEY_COLUMNS = EBS_MOST_KEYS * EBS_MOST_COLUMNS_OF_KEY
};

typedef struct {
    ebs_key_set keys;
    size_t count;
    const ebs_key_column *columns[EBS_MOST_KEY_COLUMNS]; /* in the order typed, each once */
    bool of_place[EBS_MOST_KEY_COLUMNS];                 /* or else of the row's group */
    GHashTable *region_lengths; /* from ebs_measure_regions, for rows by region; or NULL */
} ebs_report_keys;

void ebs_report_keys_init(ebs_report_keys *keys, const ebs_key_list *list);

/* Adds the column that tells callers from callees, for --around. */
void ebs_report_keys_add_relation(ebs_report_keys *keys);

typedef enum {
    EBS_KEYS_ALL,    /* as CSV and JSON have them */
    EBS_KEYS_GROUPS, /* those that a table starts with */
} ebs_column_set;

void ebs_report_key_columns(const ebs_report_keys *keys, ebs_column_set set, ebs_table *table);
void ebs_report_key_cells(const ebs_report_keys *keys, ebs_column_set set, const ebs_row *row,
                          ebs_table *table);

/* What a table ends with. The last of them takes a tree's `branches` in front. */
void ebs_report_place_columns(const ebs_report_keys *keys, ebs_table *table);
void ebs_report_place_cells(const ebs_report_keys *keys, const ebs_label *place,
                            const char *branches, ebs_table *table);
