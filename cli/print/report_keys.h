/* The keys of `ebs report`: their names, and the columns that each gives. */
#pragma once

#include "analysis/profile/rows.h"
#include "cli/print/table.h"

enum {
    EBS_MOST_KEY_COLUMNS = 24
};

typedef struct {
    unsigned keys; /* of ebs_key */
    size_t count;
    const struct ebs_key_column *columns[EBS_MOST_KEY_COLUMNS]; /* in the order typed */
} ebs_report_keys;

/* Adds the keys in a list such as "thread,function". */
ebs_error *ebs_report_keys_parse(ebs_report_keys *keys, const char *list);
void ebs_report_keys_add(ebs_report_keys *keys, ebs_key key);

typedef enum {
    EBS_KEYS_ALL,    /* as CSV and JSON have them */
    EBS_KEYS_GROUPS, /* those that a table starts with */
} ebs_key_set;

void ebs_report_key_columns(const ebs_report_keys *keys, ebs_key_set set, ebs_table *table);
void ebs_report_key_cells(const ebs_report_keys *keys, ebs_key_set set, const ebs_row *row,
                          ebs_table *table);

/* What a table ends with. The last of them takes a tree's `branches` in front. */
void ebs_report_place_columns(const ebs_report_keys *keys, ebs_table *table);
void ebs_report_place_cells(const ebs_report_keys *keys, const ebs_label *place,
                            const char *branches, ebs_table *table);
