/* Opens files in places that another user controls. */
#pragma once

#include <sys/stat.h>

/* An O_PATH descriptor for `path` under the folder `root` (AT_FDCWD for this process's own view),
 * or -1. Follows only those symbolic links that belong to root or to this user. */
int ebs_locate_safely(int root, const char *path);

/* Closes the O_PATH descriptor `located`, which may be -1, and opens that same file for reading if
 * it is a regular one. Opening anything else could block or set off a device. */
int ebs_open_located(int located, struct stat *status);
