/* Finds the programs that mark regions with include/ebs.h, and gives their marks to the recorder.
 * Call each of these just after draining the rings, so that the recorder knows the threads. */
#pragma once

#include "engine/live/target.h"
#include "engine/recorder/recorder.h"

typedef struct ebs_regions ebs_regions;

/* Borrows all three. The launched application must still be held. */
ebs_regions *ebs_regions_new(const ebs_target *target, ebs_recorder *recorder,
                             ebs_notices *notices);
void ebs_regions_free(ebs_regions *regions);

/* Readable when a launched program has made its first region; -1 if there is none to listen for. */
int ebs_regions_fd(const ebs_regions *regions);

/* Any executable mapping may be the sign of a program's first region. */
void ebs_regions_note_mapping(ebs_regions *regions, pid_t pid, const char *path);

/* For a process that has joined the target, and may have begun its regions before. */
void ebs_regions_note_process(ebs_regions *regions, pid_t pid);

/* Takes in new programs and marks. Marks are kept while the recorder is sampling. Returns whether
 * it needs to be called again within milliseconds. */
bool ebs_regions_update(ebs_regions *regions);

/* Begins a region of the whole run, which lasts until the next call. NULL begins none. */
void ebs_regions_set_phase(ebs_regions *regions, const char *name);

/* Before the recorder stops. */
void ebs_regions_finish(ebs_regions *regions);
