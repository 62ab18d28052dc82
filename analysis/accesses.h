/* What the PMU tells of a sampled access: where in the memory hierarchy it found its data, and how
 * long that took. */
#pragma once

#include "analysis/weights.h"

/* From a perf_mem_data_src: "L1", "fill buffer", "remote DRAM", "beyond L1" and so on. */
const char *ebs_memory_level_name(uint64_t data_source);

/* Each weight is the cycles that one access took, whatever its sample weighs, as in `perf mem`. */
void ebs_scan_latency(const ebs_view *view, ebs_weight_visitor visit, void *context);

#define EBS_HOW_TO_RECORD_ACCESSES                                                                 \
    "record with --config memory-access, on a processor with Intel's PEBS or AMD's IBS"
