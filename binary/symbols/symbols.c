#include "binary/symbols/symbol_source.h"

void ebs_symbols_free(ebs_symbols *symbols)
{
    if (symbols)
        symbols->clear(symbols);
    g_free(symbols);
}

bool ebs_symbols_find(ebs_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    *symbol = (ebs_symbol){0};
    return symbols->find(symbols, address, symbol);
}

bool ebs_symbols_find_start(ebs_symbols *symbols, uint64_t address, uint64_t *start)
{
    return symbols->find_start && symbols->find_start(symbols, address, start);
}
