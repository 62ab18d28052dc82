/* The snapshots that triggers save, in a folder of their own inside the recording's. */
#pragma once

#include "base/error.h"
#include "result/excerpt.h"

#define EBS_SNAPSHOT_FOLDER "snapshots"

typedef struct ebs_snapshot_files ebs_snapshot_files;

/* `folder` is the recording's. Only the latest `most` of this run's snapshots stay. */
ebs_snapshot_files *ebs_snapshot_files_new(const char *folder, uint64_t most);
void ebs_snapshot_files_free(ebs_snapshot_files *files);

/* Saves it as STEM.ebs or the like, and sets `path`. Safe in threads. */
ebs_error *ebs_snapshot_files_save(ebs_snapshot_files *files, const ebs_excerpt *excerpt,
                                   const char *stem, char **path);
