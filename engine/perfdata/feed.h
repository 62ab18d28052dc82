/* Gives the records of a perf.data recording to the recorder. */
#pragma once

#include "engine/perfdata/order.h"
#include "engine/recorder/recorder.h"

typedef struct {
    ebs_perf_leftovers leftovers;
    uint64_t guest_samples;
    uint64_t unknown_records; /* of a type that is newer than this ebs */
    bool too_many_mappings;   /* the rest of the file was left out for that */
} ebs_perf_omissions;

/* `ids` has the result's ID for each of the recording's events, or EBS_NONE. */
ebs_perf_omissions ebs_perf_feed(const ebs_perf_recording *recording, const ebs_setup *setup,
                                 const uint32_t *ids, ebs_recorder *recorder);
