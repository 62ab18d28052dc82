/* Finds a file's unwind entries: the FDEs of .eh_frame and .debug_frame. */
#pragma once

#include "binary/elf/elf_parts.h"

typedef struct ebs_frame_table ebs_frame_table;

/* Borrows `elf`, and reads nothing until it is asked. */
ebs_frame_table *ebs_frame_table_new(const ebs_elf *elf);
void ebs_frame_table_free(ebs_frame_table *table);

typedef struct {
    uint64_t start;
    uint64_t end;
} ebs_extent;

typedef struct {
    uint64_t start; /* of the code that it covers */
    uint64_t end;
    /* The FDE, valid until the next look-up. */
    const uint8_t *bytes;
    size_t size;
    bool in_debug_frame;
    uint64_t address; /* of `bytes`, in .eh_frame */
} ebs_unwind_entry;

bool ebs_frame_table_find(ebs_frame_table *table, uint64_t address, ebs_unwind_entry *entry);

/* The code that the entry covers. Reads the file only the first time for each entry. */
bool ebs_frame_table_extent(ebs_frame_table *table, uint64_t address, ebs_extent *extent);

/* The CIE that `entry` builds on, valid until the next call; NULL if it is damaged. */
const uint8_t *ebs_frame_table_common_part(ebs_frame_table *table, const ebs_unwind_entry *entry,
                                           size_t *size);
