#include "export/sqlite/fd_vfs.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    sqlite3_file base;
    ebs_fd_vfs *vfs;
} main_file;

static ebs_fd_vfs *owner(sqlite3_file *file)
{
    return ((main_file *)file)->vfs;
}

static int io_failure(sqlite3_file *file)
{
    owner(file)->errnum = errno;
    return SQLITE_IOERR;
}

static int file_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    memset(bytes, 0, size);
    ssize_t got = pread(owner(file)->fd, bytes, size, offset);
    return got < 0 ? io_failure(file) : got < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int file_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, wrote; done < size; done += wrote) {
        wrote = pwrite(owner(file)->fd, (const char *)bytes + done, size - done, offset + done);
        if (wrote <= 0)
            return io_failure(file);
    }
    return SQLITE_OK;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(owner(file)->fd, size) == 0 ? SQLITE_OK : io_failure(file);
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(owner(file)->fd, &status) != 0)
        return io_failure(file);
    *size = status.st_size;
    return SQLITE_OK;
}

/* Nothing else can see the file, so there is nothing to lock, sync or close. */
static int file_ignore(G_GNUC_UNUSED sqlite3_file *file)
{
    return SQLITE_OK;
}

static int file_ignore_level(sqlite3_file *file, G_GNUC_UNUSED int level)
{
    return file_ignore(file);
}

static int file_reserved(sqlite3_file *file, int *reserved)
{
    *reserved = 0;
    return file_ignore(file);
}

static int file_control(G_GNUC_UNUSED sqlite3_file *file, G_GNUC_UNUSED int operation,
                        G_GNUC_UNUSED void *argument)
{
    return SQLITE_NOTFOUND;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = file_ignore,
        .xRead = file_read,
        .xWrite = file_write,
        .xTruncate = file_truncate,
        .xSync = file_ignore_level,
        .xFileSize = file_size,
        .xLock = file_ignore_level,
        .xUnlock = file_ignore_level,
        .xCheckReservedLock = file_reserved,
        .xFileControl = file_control,
        .xDeviceCharacteristics = file_ignore,
    };
    ebs_fd_vfs *self = (ebs_fd_vfs *)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return self->usual->xOpen(self->usual, name, file, flags, granted);
    *(main_file *)file = (main_file){{&methods}, self};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

/* There is no journal left over from another writer. */
static int vfs_access(G_GNUC_UNUSED sqlite3_vfs *vfs, G_GNUC_UNUSED const char *name,
                      G_GNUC_UNUSED int flags, int *exists)
{
    *exists = 0;
    return SQLITE_OK;
}

void ebs_fd_vfs_register(ebs_fd_vfs *vfs, int fd)
{
    sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    *vfs = (ebs_fd_vfs){.base = *usual, .usual = usual, .fd = fd};
    vfs->base.zName = "ebs-descriptor";
    vfs->base.xOpen = vfs_open;
    vfs->base.xAccess = vfs_access;
    sqlite3_vfs_register(&vfs->base, 0);
}
