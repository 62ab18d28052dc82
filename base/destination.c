#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/strangers.h"

static bool is_open_as(int fd, const struct stat *file)
{
    struct stat own;
    return fstat(fd, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

/* A link is followed only if it is the user's own: another's could point root at any file. */
static char *follow_own_link(const char *path)
{
    struct stat link;
    bool is_own = lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid == geteuid();
    ebs_autoclose int located = is_own ? ebs_locate(path) : -1;
    g_autofree char *held = located >= 0 ? ebs_descriptor_path(located) : NULL;
    return (held ? realpath(held, NULL) : NULL) ?: g_strdup(path);
}

/* Borrows `fd`, which is negative if it could not be opened. */
static ebs_error *write_to(ebs_destination *self, int fd)
{
    self->stream = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    return self->stream ? NULL : ebs_error_errno(errno, "cannot write %s", self->shown);
}

static ebs_error *publish(ebs_destination *self)
{
    g_autofree char *name = g_steal_pointer(&self->name);
    int errnum = name ? ebs_new_file_publish(&self->file, name, EBS_IF_TAKEN_REPLACE) : 0;
    return errnum ? ebs_error_errno(errnum, "cannot write %s", self->shown) : NULL;
}

static ebs_error *open_file(ebs_destination *self, const char *path, ebs_new_file_flags flags)
{
    g_autofree char *target = follow_own_link(path);
    g_autofree char *parent = g_path_get_dirname(target);
    int errnum = ebs_new_file_open(&self->file, parent, flags);
    if (errnum)
        return ebs_error_failed("cannot write %s: %s; name another place", path,
                                ebs_locate_strerror(errnum));
    self->name = g_path_get_basename(target);
    EBS_TRY(write_to(self, self->file.fd));
    return flags & EBS_FILE_GROWS ? publish(self) : NULL;
}

ebs_error *ebs_destination_open(ebs_destination *destination, const char *path,
                                ebs_new_file_flags flags)
{
    bool is_dash = g_str_equal(path, "-");
    *destination = EBS_NO_DESTINATION;
    destination->shown = g_strdup(is_dash ? "standard output" : path);
    if (is_dash)
        return write_to(destination, STDOUT_FILENO);

    struct stat existing;
    ebs_autoclose int located = ebs_locate(path);
    if (located < 0 || fstat(located, &existing) != 0)
        return open_file(destination, path, flags);
    if (S_ISDIR(existing.st_mode))
        return ebs_error_usage("%s is a folder; give the name of a file", path);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (is_open_as(fd, &existing))
            return write_to(destination, fd);
    /* Whoever plants a FIFO would read the text. A descriptor was handed to ebs. */
    bool is_planted = ebs_is_stranger(existing.st_uid) && !g_str_has_prefix(path, "/dev/fd/") &&
                      !g_str_has_prefix(path, EBS_DESCRIPTOR_FOLDER);
    if (S_ISCHR(existing.st_mode) || (S_ISFIFO(existing.st_mode) && !is_planted)) {
        ebs_autoclose int fd = ebs_reopen(located, O_WRONLY | O_NOCTTY);
        return write_to(destination, fd);
    }
    return open_file(destination, path, flags);
}

ebs_error *ebs_destination_finish(ebs_destination *destination)
{
    EBS_TRY(ebs_stream_check(destination->stream, destination->shown));
    return publish(destination);
}

void ebs_destination_clear(ebs_destination *destination)
{
    g_clear_pointer(&destination->stream, fclose);
    ebs_new_file_clear(&destination->file);
    g_clear_pointer(&destination->shown, g_free);
    g_clear_pointer(&destination->name, g_free);
}
