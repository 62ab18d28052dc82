/* The table in which Go's runtime finds its own functions' names, lines, inlined calls and frame
 * sizes. Stripping leaves it in. This reads the layouts of Go 1.18 and later. */
#pragma once

#include "binary/elf/elf_parts.h"

typedef struct ebs_go_table ebs_go_table;

/* Borrows `elf`. NULL if Go did not build it. Reads nothing until it is asked. */
ebs_go_table *ebs_go_table_new(const ebs_elf *elf);
void ebs_go_table_free(ebs_go_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_go_table, ebs_go_table_free)

typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t name;   /* for ebs_go_name */
    uint64_t record; /* the address of its description */
} ebs_go_function;

bool ebs_go_find_function(ebs_go_table *table, uint64_t address, ebs_go_function *function);

/* The texts that these two return are valid until the next call of either. NULL if damaged. */
const char *ebs_go_name(ebs_go_table *table, uint32_t name);
const char *ebs_go_file_and_line(ebs_go_table *table, const ebs_go_function *function,
                                 uint64_t address, unsigned *line);

/* The bytes that the function has put on the stack at `address`, or -1. */
int32_t ebs_go_frame_size(ebs_go_table *table, const ebs_go_function *function, uint64_t address);

/* If `address` is in an inlined call: the name of the innermost such function, and an address that
 * stands for the call in its caller. */
bool ebs_go_find_inlined(ebs_go_table *table, const ebs_go_function *function, uint64_t address,
                         uint32_t *name, uint64_t *call_address);
