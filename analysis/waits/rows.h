/* From sums of waits to rows. */
#pragma once

#include "analysis/waits/sums.h"

/* Fills the `rows` of `waits`. */
void ebs_make_wait_rows(const ebs_wait_summary *summary, ebs_waits *waits);
