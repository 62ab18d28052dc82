/* Within result/: parts of the scans that opening a result needs. */
#pragma once

#include "result/reader.h"

void ebs_segment_scan_samples(ebs_result *result, uint32_t segment, int64_t from_ns, int64_t to_ns,
                              ebs_sample_visitor visit, void *context);

/* Decodes every chunk of switches, marks and counts, to find those that are damaged. */
void ebs_result_check_records(ebs_result *result);
