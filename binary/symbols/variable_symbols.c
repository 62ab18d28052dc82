/* Finds the variable at an address of an ELF file. */
#include "binary/elf/debug_file.h"
#include "binary/symbols/symbol_source.h"
#include "binary/symbols/symbol_table.h"

typedef struct {
    ebs_symbols source;
    ebs_elf *debug_file; /* if it is ours to free */
    ebs_symbol_table *table;
} variable_symbols;

static const ebs_range *range_at(ebs_symbols *source, uint64_t address)
{
    const variable_symbols *symbols = (variable_symbols *)source;
    return ebs_ranges_next_at(ebs_symbol_table_ranges(symbols->table), address, NULL);
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    const ebs_range *range = range_at(source, address);
    if (range)
        *symbol = (ebs_symbol){
            .start = range->start,
            .name = ebs_symbol_table_name(((variable_symbols *)source)->table, range->start),
            .size = range->size,
        };
    return symbol->name != NULL;
}

static bool find_start(ebs_symbols *source, uint64_t address, uint64_t *start)
{
    const ebs_range *range = range_at(source, address);
    if (range)
        *start = range->start;
    return range != NULL;
}

static void clear(ebs_symbols *source)
{
    variable_symbols *symbols = (variable_symbols *)source;
    ebs_symbol_table_free(symbols->table);
    ebs_elf_free(symbols->debug_file);
}

ebs_symbols *ebs_variables_of_pair(const ebs_elf *elf, const ebs_elf *debug_file)
{
    variable_symbols *symbols = g_new(variable_symbols, 1);
    *symbols = (variable_symbols){
        .source = {.find = find, .clear = clear, .find_start = find_start},
        .table = ebs_symbol_table_new(elf, debug_file, EBS_VARIABLE_SYMBOLS),
    };
    return &symbols->source;
}

ebs_symbols *ebs_variables_of_elf(const ebs_elf *elf)
{
    ebs_elf *debug_file = ebs_elf_has_dwarf(elf) ? NULL : ebs_debug_file_of(elf, NULL);
    ebs_symbols *symbols = ebs_variables_of_pair(elf, debug_file);
    ((variable_symbols *)symbols)->debug_file = debug_file;
    return symbols;
}
