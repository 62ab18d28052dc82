/* Which member or element of a variable lies at an offset, from the variable's type. */
#pragma once

#include "binary/dwarf/dwarf_file.h"

typedef struct ebs_members ebs_members;

/* Borrows `elf`, and goes through all its DWARF for variables that have addresses. NULL if it has
 * none that can be read. */
ebs_members *ebs_members_new(const ebs_elf *elf, const char *const *search_paths);
void ebs_members_free(ebs_members *members);

/* Appends the way to the byte at `offset` in the variable at `start`, as C would spell it:
 * ".slots[3].key". Without `with_indexes` that is ".slots[].key", and a last "[]" is left out.
 * Returns the offset within the last part. A library's private members, whose names begin with "__"
 * or '_' and a capital, are not spelt, so a mutex or an atomic keeps its own name. */
uint64_t ebs_members_append(ebs_members *members, uint64_t start, uint64_t offset,
                            bool with_indexes, GString *name);
