/* Reads the kernel's records in a recording, each with its event and its origin. perf writes out
 * each CPU's ring in turn, so the file is in order of time only within those pieces. */
#pragma once

#include "engine/perfdata/stream.h"
#include "pmu/decode.h"

/* `event` indexes the recording's events. The origin's time is 0 for a record that perf made up
 * itself, and its CPU is below EBS_MAX_CPUS. Returns false to end the reading. */
typedef bool (*ebs_perf_record_taker)(void *context, const struct perf_event_header *record,
                                      uint32_t event, const ebs_sample_id *origin);

typedef enum {
    EBS_IN_FILE_ORDER,
    EBS_IN_TIME_ORDER,
} ebs_perf_order;

/* What could not be read. */
typedef struct {
    ebs_stream_end end;
    uint64_t end_offset;
    uint64_t strays; /* records that are too short for their event, or that no event wrote */
} ebs_perf_leftovers;

ebs_perf_leftovers ebs_perf_read_records(const ebs_perf_recording *recording, ebs_perf_order order,
                                         ebs_perf_record_taker take, void *context);
