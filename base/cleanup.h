/* Scope-bound clean-up for what GLib's macros do not cover. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static inline void ebs_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define ebs_autoclose __attribute__((cleanup(ebs_close)))

/* Takes a descriptor out of its scope, which then leaves it open. */
static inline int ebs_steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
