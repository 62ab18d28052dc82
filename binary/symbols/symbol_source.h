/* What each kind of ebs_symbols begins with. */
#pragma once

#include "binary/symbols/symbols.h"

struct ebs_symbols {
    bool (*find)(ebs_symbols *symbols, uint64_t address, ebs_symbol *symbol);
    void (*clear)(ebs_symbols *symbols);
    bool (*find_start)(ebs_symbols *symbols, uint64_t address, uint64_t *start); /* may be NULL */
};
