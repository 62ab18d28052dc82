/* Within result/: finds a result's segments, and reads what holds for the whole run. */
#pragma once

#include "result/file.h"

/* Reads on from `offset`, the end of the setup. `before_last` gets the totals as they stood when
 * the last segment began. */
void ebs_read_contents(ebs_result *result, ebs_unpacker *unpacker, uint64_t offset,
                       ebs_totals *before_last);
