/* A result holds addresses in each binary's own tables, and perf wants those of a process's memory.
 * This turns one into the other, and writes each mapping's record before its first use. */
#pragma once

#include "analysis/source/locator.h"
#include "export/perf/writer.h"

/* For one result. */
typedef struct ebs_perf_mappings ebs_perf_mappings;

/* Adds each binary that gets a mapping to `build_ids`, as export/perf/header.h describes it. */
ebs_perf_mappings *ebs_perf_mappings_new(ebs_perf_writer *writer, ebs_locator *locator,
                                         GHashTable *build_ids);
void ebs_perf_mappings_free(ebs_perf_mappings *mappings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_mappings, ebs_perf_mappings_free)

/* The sample that addresses are wanted for. No record may be in the making. */
typedef struct {
    const ebs_result *result;
    const ebs_sample *sample;
    ebs_perf_origin origin;
} ebs_perf_sample;

typedef struct {
    uint64_t address;
    bool in_kernel;
} ebs_perf_address;

ebs_perf_address ebs_perf_map_frame(ebs_perf_mappings *mappings, const ebs_perf_sample *at,
                                    uint32_t frame_id);
void ebs_perf_map_data(ebs_perf_mappings *mappings, const ebs_perf_sample *at, uint64_t address);
