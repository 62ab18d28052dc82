#include "engine/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/strangers.h"
#include "engine/plan/rank.h"

#define SUFFIX ".ebs"

static void append_part(GString *path, const char *text)
{
    g_autofree char *part = g_strdelimit(g_strdup(text), "/", '_');
    g_string_append(path, part);
}

static void insert_before_suffix(GString *path, const char *text)
{
    size_t suffix = g_str_has_suffix(path->str, SUFFIX) ? strlen(SUFFIX) : 0;
    g_string_insert(path, (gssize)(path->len - suffix), text);
}

static ebs_error *expand(const char *pattern, bool may_be_shared, char **out)
{
    ebs_rank rank = ebs_rank_detect();
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *p = pattern; *p; p++) {
        if (*p != '%' || *++p == '%')
            g_string_append_c(path, *p);
        else if (*p == 'h')
            append_part(path, g_get_host_name());
        else if (*p == 'j')
            append_part(path, rank.job[0] ? rank.job : "0");
        else if (*p == 'p' || *p == 'r')
            g_string_append_printf(path, "%d", *p == 'p' ? getpid() : MAX(rank.rank, 0));
        else
            return ebs_error_usage("-o %s: a %% must be followed by h (host), r (rank), j (job), p "
                                   "(PID) or another %%",
                                   pattern);
    }
    bool is_unique = strstr(pattern, "%r") || (strstr(pattern, "%h") && strstr(pattern, "%p"));
    if (rank.has_peers && !is_unique && !may_be_shared) {
        g_autofree char *number = g_strdup_printf(".%d", rank.rank);
        insert_before_suffix(path, number);
    }
    *out = g_strdup(path->str);
    return NULL;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Returns 0, or the errno that renaming `path`, or onto it, will give. */
static int replace_errno(int folder, const char *path)
{
    struct stat file, parent;
    if (fstatat(folder, last_part(path), &file, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : errno;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    uid_t user = geteuid();
    bool is_guarded = fstat(folder, &parent) == 0 && parent.st_mode & S_ISVTX && user != 0 &&
                      user != file.st_uid && user != parent.st_uid;
    return is_guarded ? EPERM : 0;
}

/* The name is taken once the application runs, which is too late to refuse. */
static ebs_error *check_name(int folder, const char *path)
{
    g_autofree char *old = g_strconcat(path, EBS_OLD_SUFFIX, NULL);
    const char *culprit = path;
    int errnum = replace_errno(folder, path);
    struct stat in_the_way;
    if (!errnum && fstatat(folder, last_part(path), &in_the_way, AT_SYMLINK_NOFOLLOW) == 0) {
        culprit = old;
        errnum = replace_errno(folder, old);
    }
    return errnum ? ebs_error_usage("cannot write %s: %s; name another place with -o FILE", culprit,
                                    errnum == EPERM ? "another user's file has that name"
                                                    : g_strerror(errnum))
                  : NULL;
}

/* 0 if nothing has that name. */
static ino_t inode_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

static int open_device(ebs_output *output)
{
    output->file.fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return output->file.fd < 0 ? errno : 0;
}

ebs_error *ebs_output_new(const char *pattern, ebs_output **out)
{
    g_autoptr(ebs_output) output = g_new0(ebs_output, 1);
    output->file = EBS_NO_NEW_FILE;
    if (pattern && (!pattern[0] || g_str_equal(pattern, "-")))
        return ebs_error_usage("-o needs a file's name: the standard output is the application's");
    if (pattern && (!*last_part(pattern) || g_file_test(pattern, G_FILE_TEST_IS_DIR)))
        return ebs_error_usage("%s is a folder; name a file in it, such as -o %s%srun.ebs", pattern,
                               pattern, *last_part(pattern) ? "/" : "");
    if (pattern)
        EBS_TRY(expand(pattern, g_str_equal(pattern, "/dev/null"), &output->path));

    g_autofree char *folder = output->path ? g_path_get_dirname(output->path) : g_strdup(".");
    g_autofree char *whole_folder = g_canonicalize_filename(folder, NULL);
    output->is_device =
        output->path && (g_str_equal(whole_folder, "/dev") || g_str_equal(whole_folder, "/dev/fd"));
    int errnum = output->is_device ? open_device(output)
                                   : ebs_new_file_open(&output->file, folder, EBS_FILE_GROWS);
    if (errnum)
        return ebs_error_usage("cannot write the result to %s: %s; name another place with -o FILE",
                               output->path ? output->path : whole_folder,
                               ebs_locate_strerror(errnum));
    if (output->path && !output->is_device) {
        EBS_TRY(check_name(output->file.folder, output->path));
        output->predecessor = inode_of(output->file.folder, last_part(output->path));
    }
    *out = g_steal_pointer(&output);
    return NULL;
}

static unsigned next_number(void)
{
    unsigned next = 0;
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789") : 0;
        if (digits >= 3 && digits <= 8 && g_str_equal(name + 1 + digits, SUFFIX))
            next = MAX(next, (unsigned)strtoul(name + 1, NULL, 10) + 1);
    }
    return next;
}

/* A run holds a lock on its result, and so does one that is about to move that result aside.
 * Returns 0 or an errno: EEXIST if the name is another run's. */
static int take_given_name(ebs_output *output)
{
    int folder = output->file.folder;
    const char *name = last_part(output->path);
    struct stat earlier;
    if (fstatat(folder, name, &earlier, AT_SYMLINK_NOFOLLOW) != 0)
        return ebs_new_file_publish(&output->file, name, EBS_IF_TAKEN_FAIL);
    ebs_autoclose int fd = S_ISREG(earlier.st_mode)
                               ? openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                               : -1;
    if ((fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        inode_of(folder, name) != output->predecessor)
        return EEXIST;
    return ebs_new_file_publish(&output->file, name, EBS_IF_TAKEN_KEEP_OLD);
}

static int take_name_beside(ebs_output *output, ebs_notices *notices)
{
    g_autofree char *wanted = g_strdup(output->path);
    int errnum = EEXIST;
    for (unsigned number = 2; errnum == EEXIST; number++) {
        GString *path = g_string_new(wanted);
        g_autofree char *mark = g_strdup_printf("-%u", number);
        insert_before_suffix(path, mark);
        g_free(output->path);
        output->path = g_string_free(path, FALSE);
        errnum = ebs_new_file_publish(&output->file, last_part(output->path), EBS_IF_TAKEN_FAIL);
    }
    if (!errnum)
        ebs_notice(notices,
                   "another run is writing %s, so this result is %s; %%p in -o gives each run a "
                   "name of its own",
                   wanted, output->path);
    return errnum;
}

static int take_next_number(ebs_output *output)
{
    int errnum = EEXIST;
    for (unsigned number = next_number(); errnum == EEXIST; number++) {
        g_free(output->path);
        output->path = g_strdup_printf("r%03u" SUFFIX, number);
        errnum = ebs_new_file_publish(&output->file, output->path, EBS_IF_TAKEN_FAIL);
    }
    return errnum;
}

ebs_error *ebs_output_publish(ebs_output *output, ebs_notices *notices)
{
    if (output->is_device)
        return NULL;
    flock(output->file.fd, LOCK_EX | LOCK_NB);
    int errnum = output->path ? take_given_name(output) : take_next_number(output);
    if (errnum == EEXIST)
        errnum = take_name_beside(output, notices);
    output->published = !errnum;
    return errnum ? ebs_error_errno(errnum, "cannot name the result %s", output->path) : NULL;
}

void ebs_output_free(ebs_output *output)
{
    if (!output)
        return;
    ebs_new_file_clear(&output->file);
    g_free(output->path);
    g_free(output);
}

ebs_error *ebs_output_folder_open(const char *pattern, ebs_output_folder *folder)
{
    if (pattern && (!pattern[0] || g_str_equal(pattern, "-")))
        return ebs_error_usage("with --keep or --rotate, -o needs a folder's name");
    if (pattern)
        EBS_TRY(expand(pattern, true, &folder->path));
    else
        folder->path = g_strdup_printf("r%03u" SUFFIX, next_number());
    folder->is_new = !g_file_test(folder->path, G_FILE_TEST_EXISTS);
    if (!folder->is_new && !g_file_test(folder->path, G_FILE_TEST_IS_DIR))
        return ebs_error_usage("%s is not a folder, and with --keep or --rotate the result is one; "
                               "name a folder, or something new, with -o",
                               folder->path);
    g_auto(ebs_new_file) trial = EBS_NO_NEW_FILE;
    folder->fd = ebs_locate_or_make_folder(folder->path);
    int errnum = folder->fd < 0 ? errno : ebs_new_file_open_in(&trial, folder->fd, 0);
    return errnum ? ebs_error_usage("cannot write the result to %s: %s; name another place with -o "
                                    "FOLDER",
                                    folder->path, ebs_locate_strerror(errnum))
                  : NULL;
}

void ebs_output_folder_close(ebs_output_folder *folder)
{
    if (folder->fd >= 0 && folder->is_new)
        rmdir(folder->path);
    ebs_close(&folder->fd);
    g_clear_pointer(&folder->path, g_free);
}
