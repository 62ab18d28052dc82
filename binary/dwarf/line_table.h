/* One compilation unit's lines by address.
 *
 * libdw is not asked for these, since it sorts all of a unit's rows together. The rows of a
 * function that the linker dropped stay in the file, counted from address 0, and so would be mixed
 * with those of the live code. Only the line program itself still tells them apart. */
#pragma once

#include "binary/elf/elf_parts.h"

typedef struct ebs_line_table ebs_line_table;

/* Runs the line program at the start of `program`. Rows outside the code of `elf` are left out. */
ebs_line_table *ebs_line_table_new(const ebs_elf *elf, const uint8_t *program, size_t size);
void ebs_line_table_free(ebs_line_table *table);

/* `file` is an index into the unit's list of files. */
bool ebs_line_table_find(const ebs_line_table *table, uint64_t address, uint32_t *file,
                         uint32_t *line);
