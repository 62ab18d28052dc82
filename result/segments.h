/* A result's segments, for readers that plan their work by them. */
#pragma once

#include "result/reader.h"

typedef struct {
    int64_t begins_ns; /* no record of an earlier segment is later than this */
    int64_t first_ns;  /* of its records, which may reach back a little */
    int64_t last_ns;
    uint32_t stack_count;
    uint64_t start; /* its bytes in the file */
    uint64_t end;
    GArray *renamings; /* the reader's own */
} ebs_segment;

const GArray *ebs_result_segments(const ebs_result *result); /* of ebs_segment, by time */

/* Scans that need no stacks are quicker after this: they load no segment's tables, and give
 * EBS_NONE for every stack and no fields. Returns the setting before. */
bool ebs_result_pass_over_stacks(ebs_result *result, bool pass_over);

/* Another reader of the same result, with tables of its own, for another thread to scan. Make and
 * free it in the original's thread, which then learns of any damage that it met. */
ebs_result *ebs_result_copy(ebs_result *original);

/* Whether all of it can be read in a moment. A larger result is read only where a question needs
 * it, so its totals are the stored ones, and damage elsewhere goes unnoticed. */
bool ebs_result_is_small(const ebs_result *result);
