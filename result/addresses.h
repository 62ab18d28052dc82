/* What was at a run-time address. The answers are those of the segment at hand (result/reader.h),
 * so ask from within a scan's visitor. `process` is the ID of a process's first thread, or EBS_NONE
 * for the kernel. */
#pragma once

#include "result/reader.h"

/* Of ebs_recorded_mapping: those that were there when the segment began, and then its changes. */
const GArray *ebs_result_mappings(const ebs_result *result);

/* These give NULL if there is none. */
const ebs_recorded_mapping *ebs_result_mapping_at(const ebs_result *result, uint32_t process,
                                                  int64_t time_ns, uint64_t address);
const ebs_variable *ebs_result_variable_at(const ebs_result *result, uint32_t process,
                                           int64_t time_ns, uint64_t address);

/* The frame's address plus this mapping's bias is its address at run time. */
const ebs_recorded_mapping *ebs_result_mapping_of(const ebs_result *result, uint32_t process,
                                                  int64_t time_ns, uint32_t frame);
