/* Prints rows as an aligned table, as CSV or as JSON. Users' text stays text in each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

typedef enum {
    EBS_FORMAT_TABLE,
    EBS_FORMAT_CSV,
    EBS_FORMAT_JSON
} ebs_format;

/* Adds --format to `context`; parsing sets `*format`. */
void ebs_format_add_option(GOptionContext *context, ebs_format *format);

/* An aligned table shortens long texts in the middle, but for those in its last column. */
typedef enum {
    EBS_ALIGN_LEFT,
    EBS_ALIGN_RIGHT,
    EBS_ALIGN_FIT, /* left, and shortened in the last column too */
} ebs_alignment;

typedef struct ebs_table ebs_table;

/* Rows stream out as they are filled; an aligned table is printed a page at a time. */
ebs_table *ebs_table_new(FILE *out, ebs_format format);

/* Prints what is left, the header too if there was no row. */
void ebs_table_finish(ebs_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_table, ebs_table_finish)

/* Writes the rows of CSV or JSON that are filled so far. */
void ebs_table_flush(ebs_table *table);

void ebs_table_column(ebs_table *table, const char *name, ebs_alignment alignment);

/* Each fills the next cell; a row ends with its last column. Empty cells are null in JSON. */
void ebs_table_text(ebs_table *table, const char *text); /* NULL is empty */
void ebs_table_integer(ebs_table *table, int64_t value);
void ebs_table_real(ebs_table *table, double value, int decimals); /* NaN is empty */
void ebs_table_seconds(ebs_table *table, int64_t ns);              /* INT64_MIN is empty */
void ebs_table_boolean(ebs_table *table, bool value);
void ebs_table_empty(ebs_table *table);
