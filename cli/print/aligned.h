/* The aligned form of a table, for cli/print/table.c: collects a page of cells and lays it out. */
#pragma once

#include "cli/print/table.h"

typedef struct ebs_aligned ebs_aligned;

ebs_aligned *ebs_aligned_new(FILE *out);
void ebs_aligned_column(ebs_aligned *aligned, const char *name, ebs_alignment alignment);

/* `text` must be printable; `width` is the terminal cells that it takes. */
void ebs_aligned_cell(ebs_aligned *aligned, const char *text, size_t width);

/* Prints what is left, and frees. */
void ebs_aligned_finish(ebs_aligned *aligned);

/* The terminal cells that printable text takes. */
size_t ebs_text_width(const char *text);

/* For a terminal that does not know its size: $COLUMNS, or else 80. */
int ebs_terminal_width(int fd);
