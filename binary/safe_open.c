#include "binary/safe_open.h"

#include <fcntl.h>

#include "base/cleanup.h"

static int locate_part(int folder, const char *name)
{
    int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISLNK(status.st_mode))
        return fd;
    close(fd);
    if (status.st_uid != 0 && status.st_uid != geteuid())
        return -1;
    return openat(folder, name, O_PATH | O_CLOEXEC);
}

int ebs_locate_safely(int root, const char *path)
{
    int fd = openat(root, root == AT_FDCWD && path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part && fd >= 0; part++) {
        if (**part) {
            ebs_autoclose int folder = fd;
            fd = locate_part(folder, *part);
        }
    }
    return fd;
}

int ebs_open_located(int located, struct stat *status)
{
    ebs_autoclose int fd = located;
    if (fd < 0 || fstat(fd, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    /* Without O_NONBLOCK, a lease on the file would hold the open up. */
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
