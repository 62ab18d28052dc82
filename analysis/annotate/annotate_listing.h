/* Lists a function's instructions and lines, as yet with no costs. */
#pragma once

#include "analysis/annotate/annotate.h"

typedef struct {
    uint64_t address;
    bool is_leaf;           /* so an instruction is known to start here */
    ebs_source_place place; /* if the result holds its line; else zeros */
} ebs_sampled_address;

/* `sampled` is sorted by address. Where the code cannot be read, those addresses are the list. */
void ebs_annotation_list(ebs_annotation *annotation, ebs_locator *locator, const GArray *sampled,
                         ebs_notices *notices);
