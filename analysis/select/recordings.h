/* The recordings that a command's operands name. Each is a file, or the parts of one run. */
#pragma once

#include "analysis/select/run_parts.h"

typedef struct {
    char *path;           /* NULL for parts */
    ebs_run_parts *parts; /* NULL for a file */
    ebs_setup *setup;
    int64_t begins_ns; /* in its own time: 0, unless its start was dropped */
} ebs_recording;

/* `paths` are files, folders or patterns; with none, the newest result in the current folder. Gives
 * an array of ebs_recording that is not empty. A file that is named twice counts once. */
ebs_error *ebs_find_recordings(const char *const *paths, ebs_notices *warnings,
                               GPtrArray **recordings);

/* In its own time. It has to open the file, or the last part. */
int64_t ebs_recording_end(const ebs_recording *recording);
