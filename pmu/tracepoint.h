/* Tracepoints' IDs and record layouts. Where tracefs is not mounted and the user may mount it,
 * it is read through a mount that no other process sees. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A file of tracefs. They fail with -1 or NULL, and errno. */
int ebs_tracefs_open(const char *path, int flags);
char *ebs_tracefs_read(const char *path);

typedef struct ebs_tracepoint ebs_tracepoint;

ebs_error *ebs_tracepoint_load(const char *system, const char *name, ebs_tracepoint **tracepoint);
void ebs_tracepoint_free(ebs_tracepoint *tracepoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_tracepoint, ebs_tracepoint_free)

uint64_t ebs_tracepoint_id(const ebs_tracepoint *tracepoint);

/* The field's offset in a raw record, or -1 if there is no such field. */
int ebs_tracepoint_offset(const ebs_tracepoint *tracepoint, const char *field);

/* Every "system:name"; empty where tracefs cannot be read. */
GStrv ebs_tracepoint_names(void);

/* The last close of a tracepoint's events takes the kernel some 70 ms, during which nobody can open
 * any. This leaves that close to the kernel's own worker, a moment after the process has ended, so
 * that neither this run waits for it nor one that follows at once. `event_fd` stays the caller's.
 */
void ebs_tracepoint_linger(int event_fd);
