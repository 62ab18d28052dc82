/* The functions or the variables in an ELF file's symbol tables. Only addresses are kept in memory;
 * a name is read from the file when it is asked for. */
#pragma once

#include "binary/elf/elf_parts.h"
#include "binary/ranges.h"

typedef enum {
    EBS_FUNCTION_SYMBOLS,
    EBS_VARIABLE_SYMBOLS,
} ebs_symbol_kind;

typedef struct ebs_symbol_table ebs_symbol_table;

/* Borrows both files; `debug_file` may be NULL. */
ebs_symbol_table *ebs_symbol_table_new(const ebs_elf *elf, const ebs_elf *debug_file,
                                       ebs_symbol_kind kind);
void ebs_symbol_table_free(ebs_symbol_table *table);

/* A range for each symbol, sorted. Its size may be 0. */
const ebs_ranges *ebs_symbol_table_ranges(const ebs_symbol_table *table);

/* Whether it has the file's own symbols, and not only those that are exported. */
bool ebs_symbol_table_is_full(const ebs_symbol_table *table);

/* Whether one of those ranges is a mere label of assembly code, which may lie within a function. */
bool ebs_symbol_is_local_label(const ebs_range *symbol);

/* The name to show for the symbols at `start`, valid until the next call, or NULL. */
const char *ebs_symbol_table_name(ebs_symbol_table *table, uint64_t start);
