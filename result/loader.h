/* Within result/: brings a segment to hand. */
#pragma once

#include "result/file.h"

/* Of ebs_chunk, in the file's order. Unref it. */
GArray *ebs_segment_chunks(ebs_result *result, uint32_t index);

/* Replaces the tables with the segment's, unless stacks are being passed over. */
void ebs_segment_load(ebs_result *result, uint32_t segment);

/* The steps before and after that, for a caller that decodes the tables itself. */
void ebs_segment_begin_loading(ebs_result *result, uint32_t segment);
void ebs_segment_finish_loading(ebs_result *result);

/* The last segment that began before `time_ns`, or else the first. */
uint32_t ebs_segment_before(const ebs_result *result, int64_t time_ns);
