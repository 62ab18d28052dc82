/* Has libdw work out the call-frame rules at one address. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/frame_table.h"

typedef struct {
    Dwarf_Frame *frame;
    ebs_extent extent; /* the addresses that it holds for */
    Dwarf_CFI *cfi;
    Elf *elf;
    void *image;
} ebs_cfi_row;

/* `row` starts zeroed, and is cleared whether or not this succeeds. */
bool ebs_cfi_row_read(ebs_cfi_row *row, ebs_frame_table *table, const ebs_unwind_entry *entry,
                      uint64_t address);
void ebs_cfi_row_clear(ebs_cfi_row *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_cfi_row, ebs_cfi_row_clear)
