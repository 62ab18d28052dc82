/* Reads a perf.data file's descriptions of the machine, the events and the binaries. */
#pragma once

#include "engine/perfdata/recording.h"

/* A feature that ebs has no use for is passed over, and a damaged one counted. */
void ebs_perf_read_feature(ebs_perf_recording *recording, uint64_t feature, const uint8_t *bytes,
                           size_t size);

/* Takes in one of perf's own records if it describes the recording. That is how the piped form
 * brings everything, and the file form the CPU of each ID. */
void ebs_perf_read_description(ebs_perf_recording *recording,
                               const struct perf_event_header *record);

/* In hexadecimal; NULL if it is empty or all zeros, which perf writes for a file that has none. */
char *ebs_perf_build_id_text(const uint8_t *bytes, size_t size);
