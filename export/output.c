/* An export is written to a file with no name, so that no failure or signal can leave half of it.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "analysis/select/tally.h"
#include "base/cleanup.h"
#include "base/strangers.h"
#include "base/units.h"
#include "export/export.h"

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_a_result(const ebs_selection *selection, const struct stat *file)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        struct stat result;
        if (stat(ebs_selection_path(selection, i), &result) == 0 && same_file(&result, file))
            return true;
    }
    return false;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && same_file(&output, file);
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

static char *draft_name(void)
{
    return g_strdup_printf(".ebs-export-%08x%08x", g_random_int(), g_random_int());
}

static int create_private(int folder, const char *name)
{
    return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int open_nameless(int folder)
{
    int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    /* NFS has no O_TMPFILE. */
    g_autofree char *name = draft_name();
    fd = create_private(folder, name);
    if (fd >= 0)
        unlinkat(folder, name, 0);
    return fd;
}

/* A file that once had a name cannot be linked again, so it is copied. */
static bool link_or_copy(int fd, int folder, const char *name)
{
    g_autofree char *source = ebs_descriptor_path(fd);
    if (linkat(AT_FDCWD, source, folder, name, AT_SYMLINK_FOLLOW) == 0)
        return true;
    int copy = create_private(folder, name);
    if (copy < 0)
        return false;
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(copy, fd, &offset, 64 * EBS_MIB);
    while (sent > 0);
    return close(copy) == 0 && sent == 0;
}

/* Returns 0 or an errno. */
static int give_name(int fd, int folder, const char *name)
{
    g_autofree char *draft = draft_name();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure =
        link_or_copy(fd, folder, draft) && renameat(folder, draft, folder, name) == 0 ? 0 : errno;
    if (failure)
        unlinkat(folder, draft, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

/* No total in an export can show these. */
static void note_losses(const ebs_selection *selection, ebs_notices *notices)
{
    ebs_tally losers = {0};
    uint64_t records = 0;
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_losses *losses = ebs_selection_losses(selection, i);
        ebs_tally_count(&losers, i, losses->records || losses->dropped);
        records += losses->records + losses->dropped;
    }
    g_autofree char *name = ebs_tally_name(&losers, selection);
    if (losers.results)
        ebs_notice(notices, "%s lost %" PRIu64 " records, which no export can hold; see 'ebs info'",
                   name, records);
}

/* Borrows `fd`, which is negative if it could not be opened. */
static ebs_error *export_to(int fd, ebs_exporter exporter, const ebs_export_request *request,
                            const char *path, ebs_notices *notices)
{
    g_autoptr(FILE) out = fd < 0 ? NULL : fdopen(dup(fd), "w");
    if (!out)
        return ebs_error_errno(errno, "cannot write %s", path);
    EBS_TRY(exporter(request, out, notices));
    note_losses(request->selection, notices);
    if (fflush(out) != 0 || ferror(out))
        return ebs_error_errno(errno, "cannot write %s", path);
    return NULL;
}

static ebs_error *replace_file(ebs_exporter exporter, const ebs_export_request *request,
                               const char *path, ebs_notices *notices)
{
    g_autofree char *target = follow_own_link(path);
    g_autofree char *parent = g_path_get_dirname(target);
    ebs_autoclose int folder = ebs_locate(parent);
    if (folder < 0)
        return ebs_error_failed("cannot write %s: %s; name another place with -o FILE", path,
                                ebs_locate_strerror(errno));
    g_autofree char *name = g_path_get_basename(target);
    ebs_autoclose int fd = open_nameless(folder);
    EBS_TRY(export_to(fd, exporter, request, path, notices));
    int failure = give_name(fd, folder, name);
    return failure ? ebs_error_errno(failure, "cannot write %s", path) : NULL;
}

ebs_error *ebs_export_to_file(ebs_exporter exporter, const ebs_export_request *request,
                              const char *path, ebs_notices *notices)
{
    if (g_str_equal(path, "-"))
        return export_to(STDOUT_FILENO, exporter, request, "standard output", notices);

    struct stat existing;
    ebs_autoclose int located = ebs_locate(path);
    if (located < 0 || fstat(located, &existing) != 0)
        return replace_file(exporter, request, path, notices);
    if (is_a_result(request->selection, &existing))
        return ebs_error_usage("%s is a result that is being read; give -o another name", path);
    if (S_ISDIR(existing.st_mode))
        return ebs_error_usage("%s is a folder; give -o the name of a file", path);
    if (is_standard_output(&existing))
        return export_to(STDOUT_FILENO, exporter, request, path, notices);
    /* Whoever plants a FIFO would read the export. A descriptor was handed to ebs. */
    bool is_planted = ebs_is_stranger(existing.st_uid) && !g_str_has_prefix(path, "/dev/fd/") &&
                      !g_str_has_prefix(path, EBS_DESCRIPTOR_FOLDER);
    if (S_ISCHR(existing.st_mode) || (S_ISFIFO(existing.st_mode) && !is_planted)) {
        ebs_autoclose int fd = ebs_reopen(located, O_WRONLY | O_NOCTTY);
        return export_to(fd, exporter, request, path, notices);
    }
    return replace_file(exporter, request, path, notices);
}
