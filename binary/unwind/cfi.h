/* Has libdw work out the call-frame rules at one address. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/unwind/abi.h"
#include "binary/unwind/frame_table.h"

typedef struct {
    ebs_extent extent;    /* the addresses that it holds for */
    uint64_t fingerprint; /* of the instructions that make it: rows that share one are alike */
    Dwarf_Frame *frame;
    Dwarf_CFI *cfi;
    Elf *elf;
    void *image;
    size_t image_size;
} ebs_cfi_row;

/* Finds the extent and fingerprint, which is quick. `row` starts zeroed, and is cleared whether or
 * not this succeeds. */
bool ebs_cfi_row_find(ebs_cfi_row *row, const ebs_abi *abi, ebs_frame_table *table,
                      const ebs_unwind_entry *entry, uint64_t address);
/* Goes on to `frame`. */
bool ebs_cfi_row_evaluate(ebs_cfi_row *row, uint64_t address);
void ebs_cfi_row_clear(ebs_cfi_row *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_cfi_row, ebs_cfi_row_clear)
