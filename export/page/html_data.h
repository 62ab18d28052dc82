/* The data inside the page, in script elements that a browser never runs. viewer/parts.js reads it.
 *
 * A table of numbers is a row of blocks, each deflated and in base64. In a block the columns follow
 * one another. The element gives each column's least value, unit and number of planes; a plane has
 * one byte of every row's distance from the least, in that unit, the lowest byte first. The first
 * column holds the steps from row to row. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Takes `value`. */
void ebs_html_put_json(FILE *out, const char *kind, json_t *value);

/* Any bytes as a string that is safe to show. */
json_t *ebs_html_text(const char *text);

void ebs_html_put_base64(FILE *out, const void *bytes, size_t size);

typedef struct ebs_html_table ebs_html_table;

/* The first column is stored as steps, so its values should be nearly in order. */
ebs_html_table *ebs_html_table_new(FILE *out, const char *name, size_t columns);
void ebs_html_table_add(ebs_html_table *table, const int64_t *row);
/* Takes more rows of the same table, in blocks of their own, so that they do not spoil the units of
 * the others. `table` owns it. */
ebs_html_table *ebs_html_table_annex(ebs_html_table *table);
/* Writes the last block. */
void ebs_html_table_free(ebs_html_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_html_table, ebs_html_table_free)
