/* Opens a file's DWARF for libdw, with the parts that lie in other files, trusting none of them. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/elf/elf_parts.h"

typedef struct ebs_dwarf ebs_dwarf;

/* Borrows `elf`. NULL if that has no DWARF that can be read. */
ebs_dwarf *ebs_dwarf_open(const ebs_elf *elf, const char *const *search_paths);
void ebs_dwarf_free(ebs_dwarf *dwarf);

/* Yields each compilation unit in turn. Begin with `*next` 0. */
bool ebs_dwarf_next_unit(const ebs_dwarf *dwarf, Dwarf_Off *next, Dwarf_Die *unit);

/* The entry that holds a unit's functions and variables: its own, or one in a .dwo file. */
Dwarf_Die ebs_dwarf_unit_body(const ebs_dwarf *dwarf, Dwarf_Die *unit);

/* The inflated bytes of .debug_line, or NULL. */
const Elf_Data *ebs_dwarf_line_programs(const ebs_dwarf *dwarf);

/* Attributes of an entry, or of the declaration or abstract instance that it refers to. */

static inline const char *ebs_dwarf_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline Dwarf_Word ebs_dwarf_number(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value
                                                                                     : otherwise;
}
