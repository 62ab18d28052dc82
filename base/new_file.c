#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/strangers.h"
#include "base/units.h"

static mode_t mode_for(bool shared, mode_t widest)
{
    return shared && !ebs_sudo_caller().uid ? widest : widest & S_IRWXU;
}

/* A file system without owners refuses this, and then lets in whom its mount options say. */
static int give_to_caller(int fd)
{
    ebs_user caller = ebs_sudo_caller();
    if (fd >= 0 && caller.uid && fchownat(fd, "", caller.uid, caller.gid, AT_EMPTY_PATH) != 0)
        errno = 0;
    return fd;
}

static char *temporary_name(void)
{
    return g_strdup_printf(".ebs-%08x%08x", g_random_int(), g_random_int());
}

static int create(int folder, const char *name, mode_t mode)
{
    return give_to_caller(openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

static void remove_temporary(ebs_new_file *file)
{
    if (file->temporary)
        unlinkat(file->folder, file->temporary, 0);
    g_clear_pointer(&file->temporary, g_free);
}

/* Takes over `folder`, which is -1 with errno set if it could not be had. */
static int open_in(ebs_new_file *file, int folder, ebs_new_file_flags flags)
{
    *file = (ebs_new_file){.fd = -1, .folder = folder};
    if (file->folder < 0)
        return errno;
    mode_t mode = mode_for(flags & EBS_FILE_SHARED, 0666);
    file->fd = give_to_caller(openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (file->fd >= 0)
        return 0;

    /* NFS has no O_TMPFILE. A file whose name was removed can only be published by copying it,
     * which will not do for one that grows. */
    g_autofree char *name = temporary_name();
    file->fd = create(file->folder, name, mode);
    if (file->fd < 0)
        return errno;
    file->temporary = g_steal_pointer(&name);
    if (!(flags & EBS_FILE_GROWS))
        remove_temporary(file);
    return 0;
}

int ebs_new_file_open(ebs_new_file *file, const char *folder, ebs_new_file_flags flags)
{
    return open_in(file, ebs_locate(folder), flags);
}

int ebs_new_file_open_in(ebs_new_file *file, int folder, ebs_new_file_flags flags)
{
    return open_in(file, fcntl(folder, F_DUPFD_CLOEXEC, 0), flags);
}

static int link_as(const ebs_new_file *file, const char *name)
{
    g_autofree char *own = ebs_descriptor_path(file->fd);
    return linkat(AT_FDCWD, own, file->folder, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static int copy_as(const ebs_new_file *file, const char *name)
{
    struct stat status;
    int copy = fstat(file->fd, &status) == 0 ? create(file->folder, name, status.st_mode) : -1;
    if (copy < 0)
        return errno;
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(copy, file->fd, &offset, 64 * EBS_MIB);
    while (sent > 0);
    int errnum = sent < 0 ? errno : 0;
    return close(copy) == 0 || errnum ? errnum : errno;
}

static int give_temporary_name(ebs_new_file *file)
{
    if (file->temporary)
        return 0;
    file->temporary = temporary_name();
    int errnum = link_as(file, file->temporary) ? copy_as(file, file->temporary) : 0;
    if (errnum)
        remove_temporary(file);
    return errnum;
}

static int keep_old(int folder, const char *name)
{
    g_autofree char *old = g_strconcat(name, EBS_OLD_SUFFIX, NULL);
    return renameat(folder, name, folder, old) == 0 || errno == ENOENT ? 0 : errno;
}

/* An empty file holds the name meanwhile, since NFS has no RENAME_NOREPLACE either. */
static int reserve(int folder, const char *name)
{
    ebs_autoclose int fd = create(folder, name, 0600);
    return fd < 0 ? errno : 0;
}

static int publish(ebs_new_file *file, const char *name, ebs_if_taken if_taken)
{
    if (if_taken == EBS_IF_TAKEN_FAIL && !file->temporary) {
        int errnum = link_as(file, name);
        if (!errnum || errnum == EEXIST)
            return errnum;
    }
    int errnum = give_temporary_name(file);
    if (!errnum && if_taken == EBS_IF_TAKEN_KEEP_OLD)
        errnum = keep_old(file->folder, name);
    if (!errnum && if_taken == EBS_IF_TAKEN_FAIL)
        errnum = reserve(file->folder, name);
    if (!errnum && renameat(file->folder, file->temporary, file->folder, name) != 0)
        errnum = errno;
    if (!errnum)
        g_clear_pointer(&file->temporary, g_free);
    else if (errnum != EEXIST)
        remove_temporary(file);
    return errnum;
}

int ebs_new_file_publish(ebs_new_file *file, const char *name, ebs_if_taken if_taken)
{
    /* A signal must not end ebs while the file has its temporary name. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int errnum = publish(file, name, if_taken);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}

void ebs_new_file_clear(ebs_new_file *file)
{
    remove_temporary(file);
    ebs_close(&file->fd);
    ebs_close(&file->folder);
}

int ebs_locate_or_make_folder(const char *path) // NOLINT(misc-no-recursion)
{
    int located = ebs_locate(path);
    g_autofree char *parent_path = g_path_get_dirname(path);
    if (located >= 0 || errno != ENOENT || !*path || g_str_equal(parent_path, path))
        return located;
    ebs_autoclose int parent = ebs_locate_or_make_folder(parent_path);
    if (parent < 0)
        return -1;
    g_autofree char *name = g_path_get_basename(path);
    if (g_str_has_suffix(path, "/"))
        return ebs_steal_fd(&parent);
    if (mkdirat(parent, name, mode_for(true, 0777)) != 0)
        return errno == EEXIST ? ebs_locate(path) : -1;
    return give_to_caller(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

int ebs_write_rest(int fd, const void *bytes, size_t size, size_t *done)
{
    while (*done < size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + *done, size - *done));
        if (written < 0)
            return errno;
        *done += (size_t)written;
    }
    return 0;
}

ebs_error *ebs_stream_check(FILE *stream, const char *name)
{
    /* stdio remembers that a write failed, but not why. One more write finds the cause again. */
    if ((ferror(stream) && fputc('\n', stream) == EOF) || fflush(stream) != 0)
        return ebs_error_errno(errno, "cannot write %s", name);
    return ferror(stream) ? ebs_error_failed("cannot write %s: a part of it was refused", name)
                          : NULL;
}

FILE *ebs_temporary_file(void)
{
    g_auto(ebs_new_file) file = EBS_NO_NEW_FILE;
    errno = ebs_new_file_open(&file, g_get_tmp_dir(), 0);
    return errno ? NULL : fdopen(ebs_steal_fd(&file.fd), "w+");
}
