/* Names a function from its DWARF entry. */
#pragma once

#include "binary/dwarf/scopes.h"

/* As its symbol would read, so that inlined and called copies of a function add up. Where the
 * compiler gave it no symbol, as GCC gives a lambda none, the name is made from its scopes:
 * "solve(int)::{lambda at line 12}::operator()". `language` is the unit's DW_LANG_ number. */
char *ebs_inlined_name(ebs_scopes *scopes, Dwarf_Die *die, int language);
