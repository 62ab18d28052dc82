/* What the kernel's files tell of control groups, in version 1, version 2 or both at once. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct {
    char *folder;    /* "/sys/fs/cgroup/system.slice/nginx.service" */
    char *path;      /* in its hierarchy: "/system.slice/nginx.service" */
    bool has_events; /* the kernel can confine an event to a cgroup of this hierarchy */
    bool is_version_1;
} ebs_cgroup;

/* `text` is a cgroup's folder, its path, or the name of a systemd unit or the ID of a container
 * that only one cgroup bears. */
ebs_error *ebs_cgroup_find(const char *text, ebs_cgroup **cgroup);
void ebs_cgroup_free(ebs_cgroup *cgroup);

/* The set of the TIDs that are in it now, or in a cgroup below it. */
GHashTable *ebs_cgroup_threads(const ebs_cgroup *cgroup);

/* The path of a task's cgroup, or NULL if the task is gone. */
char *ebs_cgroup_of_task(pid_t tid);
