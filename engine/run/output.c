#include "engine/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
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

static ebs_error *expand(const char *pattern, char **out)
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
    if (rank.has_peers && !is_unique && !g_str_equal(pattern, "/dev/null")) {
        g_autofree char *number = g_strdup_printf(".%d", rank.rank);
        g_string_insert(
            path, (gssize)(path->len - (g_str_has_suffix(path->str, SUFFIX) ? strlen(SUFFIX) : 0)),
            number);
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
    g_autofree char *old = g_strconcat(path, ".old", NULL);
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

/* A file with no name leaves nothing behind if ebs is killed. NFS has none. */
static int create_in(ebs_output *output, const char *folder)
{
    output->folder = ebs_locate(folder);
    if (output->folder < 0)
        return -1;
    int fd = openat(output->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    g_autofree char *held = ebs_descriptor_path(output->folder);
    g_autofree char *temporary = g_build_filename(held, ".ebs-XXXXXX", NULL);
    fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0)
        output->temporary = g_steal_pointer(&temporary);
    return fd;
}

ebs_error *ebs_output_new(const char *pattern, ebs_output **out)
{
    g_autoptr(ebs_output) output = g_new0(ebs_output, 1);
    output->fd = output->folder = -1;
    if (pattern && (!pattern[0] || g_str_equal(pattern, "-")))
        return ebs_error_usage("-o needs a file's name: the standard output is the application's");
    if (pattern && (!*last_part(pattern) || g_file_test(pattern, G_FILE_TEST_IS_DIR)))
        return ebs_error_usage("%s is a folder; name a file in it, such as -o %s%srun.ebs", pattern,
                               pattern, *last_part(pattern) ? "/" : "");
    if (pattern)
        EBS_TRY(expand(pattern, &output->path));

    g_autofree char *folder = output->path ? g_path_get_dirname(output->path) : g_strdup(".");
    g_autofree char *whole_folder = g_canonicalize_filename(folder, NULL);
    output->is_device =
        output->path && (g_str_equal(whole_folder, "/dev") || g_str_equal(whole_folder, "/dev/fd"));
    output->fd = output->is_device ? open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY)
                                   : create_in(output, folder);
    if (output->fd < 0)
        return ebs_error_usage("cannot write the result to %s: %s; name another place with -o FILE",
                               output->path ? output->path : whole_folder,
                               ebs_locate_strerror(errno));
    if (output->path && !output->is_device)
        EBS_TRY(check_name(output->folder, output->path));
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

/* Returns 0, or errno: EEXIST if anything has that name. Both ways are atomic on shared file
 * systems too, so ranks never take the same name. */
static int take_name(ebs_output *output, const char *name)
{
    if (!output->temporary) {
        g_autofree char *own = ebs_descriptor_path(output->fd);
        return linkat(AT_FDCWD, own, output->folder, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
    }
    ebs_autoclose int fd =
        openat(output->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || renameat(AT_FDCWD, output->temporary, output->folder, name) != 0)
        return errno;
    g_clear_pointer(&output->temporary, g_free);
    return 0;
}

ebs_error *ebs_output_publish(ebs_output *output)
{
    enum {
        MOST_RIVALS = 100 /* for a name that was given */
    };
    if (output->is_device)
        return NULL;
    int errnum = EEXIST;
    if (output->path) {
        const char *name = last_part(output->path);
        g_autofree char *old = g_strconcat(name, ".old", NULL);
        for (int rival = 0; errnum == EEXIST && rival < MOST_RIVALS; rival++) {
            if (rival) /* renaming does nothing if the two are links to one file */
                unlinkat(output->folder, old, 0);
            if (renameat(output->folder, name, output->folder, old) != 0 && errno != ENOENT)
                return ebs_error_errno(errno, "cannot keep %s as %s", output->path, old);
            errnum = take_name(output, name);
        }
    } else {
        for (unsigned number = next_number(); errnum == EEXIST; number++) {
            g_free(output->path);
            output->path = g_strdup_printf("r%03u" SUFFIX, number);
            errnum = take_name(output, output->path);
        }
    }
    output->published = !errnum;
    return errnum ? ebs_error_errno(errnum, "cannot name the result %s", output->path) : NULL;
}

void ebs_output_free(ebs_output *output)
{
    if (!output)
        return;
    if (output->temporary)
        unlink(output->temporary);
    ebs_close(&output->fd);
    ebs_close(&output->folder);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
