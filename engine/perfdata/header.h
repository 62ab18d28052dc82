/* Opens a perf.data file, in any of its forms, and reads all that describes the recording. */
#pragma once

#include "engine/perfdata/recording.h"

/* Whether `path` is a perf.data file, of any byte order or age, or a folder that perf wrote. */
bool ebs_is_perf_data(const char *path);

/* "-" is standard input. What comes through a pipe is first copied to a temporary file. */
ebs_error *ebs_perf_recording_open(const char *path, ebs_perf_recording **out);
