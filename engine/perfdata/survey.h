/* A first pass over a recording's records, for what a result must state before its first sample. */
#pragma once

#include "engine/perfdata/recording.h"

typedef struct {
    uint64_t first_time; /* both are 0 if no record has a time */
    uint64_t last_time;
    uint32_t cpu_count; /* 1 more than the highest CPU that a record names */
    bool *sampled;      /* by event: whether it has samples of its own */
    bool has_idle_samples;
    bool has_lifetimes;
    bool has_switches;
    bool has_cpu_wide_switches;
    GPtrArray *kernel_parts; /* of ebs_perf_mapping, in the order of the file */
} ebs_perf_survey;

ebs_perf_survey *ebs_perf_survey_new(const ebs_perf_recording *recording);
void ebs_perf_survey_free(ebs_perf_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_survey, ebs_perf_survey_free)
