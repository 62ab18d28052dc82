/* SQLite opens files by name, and an export has none until it is whole. This VFS takes a descriptor
 * for the main file, and leaves temporary ones to the usual VFS. */
#pragma once

#include <sqlite3.h>

typedef struct {
    sqlite3_vfs base;
    sqlite3_vfs *usual;
    int fd;
    int errnum; /* of a failure to read or write `fd` */
} ebs_fd_vfs;

/* Undone by sqlite3_vfs_unregister. */
void ebs_fd_vfs_register(ebs_fd_vfs *vfs, int fd);
