/* A ledger with its labels: the sum of one result, or of several. */
#pragma once

#include "analysis/profile/labels.h"
#include "analysis/profile/ledger.h"

typedef struct {
    ebs_labels *labels;
    ebs_ledger *ledger;     /* top-down for either kind of tree */
    uint64_t without_lines; /* by line: the first series' weight in user code that has none */
    uint64_t left_out;      /* the first series' weight in stacks that the filter left out */
    uint32_t first_result;  /* an index in the selection */
} ebs_part;

void ebs_part_clear(ebs_part *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_part, ebs_part_clear)

/* Returns the node of `sum` that each of the added part's became. */
uint32_t *ebs_part_add(ebs_part *sum, const ebs_part *added);

/* The same, but leaves `added` empty. `sum` may be empty, and is then made with no copy. */
void ebs_part_absorb(ebs_part *sum, ebs_part *added);
