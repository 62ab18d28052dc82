/* Gets hold of the arenas that programs make for their regions, in the two ways that include/ebs.h
 * describes. */
#pragma once

#include "engine/live/target.h"

typedef struct ebs_arena_finder ebs_arena_finder;

/* Listens for a launched application, and looks through the processes that run already. */
ebs_arena_finder *ebs_arena_finder_new(const ebs_target *target, ebs_notices *notices);
void ebs_arena_finder_free(ebs_arena_finder *finder);

int ebs_arena_finder_fd(const ebs_arena_finder *finder); /* the socket, or -1 */
void ebs_arena_finder_note_mapping(ebs_arena_finder *finder, pid_t pid, const char *path);

/* For a process whose earlier mappings were not seen. */
void ebs_arena_finder_note_process(ebs_arena_finder *finder, pid_t pid);

/* Calls `found` with a borrowed descriptor for each new find in a process that `is_followed`. An
 * arena may come more than once, and nothing about it is checked. Returns whether a program has
 * connected whose descriptor is still to come. */
bool ebs_arena_finder_run(ebs_arena_finder *finder, bool (*is_followed)(void *context, pid_t pid),
                          void (*found)(void *context, pid_t pid, int fd, bool handed_over),
                          void *context);

bool ebs_process_maps_arena(pid_t tid, ino_t inode);
