/* Finds the entry that holds another, which DWARF does not record. */
#pragma once

#include "binary/dwarf/dwarf_file.h"

/* Remembers the children of each entry that it has gone through. */
typedef struct ebs_scopes ebs_scopes;

ebs_scopes *ebs_scopes_new(void);
void ebs_scopes_free(ebs_scopes *scopes);

/* False for a unit's own entry. */
bool ebs_scopes_parent(ebs_scopes *scopes, Dwarf_Die *die, Dwarf_Die *parent);
