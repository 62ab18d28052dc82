/* A runtime in a container knows its threads by that container's TIDs. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* From each TID that a process sees for its threads to the one that ebs sees. NULL if they are the
 * same. */
GHashTable *ebs_namespace_tids(pid_t pid);
