/* Source lines and inlined functions, from DWARF or else from Go's own table. */
#pragma once

#include <stddef.h>

#include "binary/elf/elf_file.h"

typedef struct {
    const char *function;
    const char *file; /* NULL if not known */
    unsigned line; /* in an outer function, the line that calls the inlined one; 0 if not known */
} ebs_source_place;

/* Belongs to one thread at a time. Its texts live as long as it does. */
typedef struct ebs_lines ebs_lines;

/* Borrows `elf`. NULL if that has neither. */
ebs_lines *ebs_lines_new(const ebs_elf *elf, const char *const *search_paths);
void ebs_lines_free(ebs_lines *lines);

/* Fills `places`, the innermost first, and returns how many, which is at least 1. The last stands
 * for the function that was not inlined, and has no `function`: that is the symbols' to tell. */
size_t ebs_lines_find(ebs_lines *lines, uint64_t address, bool with_lines, ebs_source_place *places,
                      size_t capacity);

/* The line table's answer alone. */
ebs_source_place ebs_lines_find_line(ebs_lines *lines, uint64_t address);
