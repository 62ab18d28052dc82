/* The data inside the page, in script elements that a browser never runs. viewer/parts.js reads it.
 *
 * A table of numbers is a row of blocks, each deflated and in base64. In a block the columns follow
 * one another. A column is three numbers (its form, its first value, its unit), then in that
 * unit each row's value (form 0), nothing if all are equal (1), or each row's step (2). A number is
 * a varint of its size, with its sign in bit 6 of the first byte. */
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
/* Writes the last block. */
void ebs_html_table_free(ebs_html_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_html_table, ebs_html_table_free)
