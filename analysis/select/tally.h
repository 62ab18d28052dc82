/* Counts the results that something is true of, so that one notice can speak of them all. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    size_t results;
    size_t first; /* the index in the selection of the first of them */
} ebs_tally;

/* Counts the result if `condition` holds, and returns whether it is now the tally's first. */
bool ebs_tally_count(ebs_tally *tally, size_t index, bool condition);

/* "r000.ebs", or "r000.ebs and 3 more". */
char *ebs_tally_name(const ebs_tally *tally, const ebs_selection *selection);
