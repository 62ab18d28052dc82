#include "base/strangers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

enum {
    STRANGE_LINK = EXDEV, /* which no look-up gives otherwise */
    MOST_LINKS = 40,
    NO_GROUP = 65534
};

static uint32_t id_in(const char *variable, uint32_t otherwise)
{
    const char *text = g_getenv(variable);
    guint64 id;
    return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &id, NULL) ? (uint32_t)id
                                                                                      : otherwise;
}

ebs_user ebs_sudo_caller(void)
{
    return (ebs_user){geteuid() == 0 ? id_in("SUDO_UID", 0) : 0, id_in("SUDO_GID", (gid_t)-1)};
}

bool ebs_is_stranger(uid_t owner)
{
    return geteuid() == 0 && owner != 0 && owner != ebs_sudo_caller().uid;
}

static bool is_trusted(uid_t owner)
{
    return geteuid() == 0 ? !ebs_is_stranger(owner) : owner == 0 || owner == geteuid();
}

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

typedef struct {
    int root;
    int links_left;
} walk;

static int locate_from(walk *state, int folder, const char *path);

/* A trusted link may lead through one that is not, so its text is walked too. */
static int locate_part(walk *state, int folder, const char *name) // NOLINT(misc-no-recursion)
{
    ebs_autoclose int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISLNK(status.st_mode))
        return ebs_steal_fd(&fd);
    /* Nobody plants the links of /proc, and only the kernel can follow them. */
    struct statfs system;
    if (fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return openat(folder, name, O_PATH | O_CLOEXEC);
    if (!is_trusted(status.st_uid))
        return fail(STRANGE_LINK);
    if (state->links_left-- == 0)
        return fail(ELOOP);
    g_autofree char *target = g_malloc0(PATH_MAX + 1);
    return readlinkat(fd, "", target, PATH_MAX) < 0 ? -1 : locate_from(state, folder, target);
}

static int locate_from(walk *state, int folder, const char *path) // NOLINT(misc-no-recursion)
{
    int start = path[0] == '/' ? state->root : folder;
    int fd = openat(start, start == AT_FDCWD && path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part && fd >= 0; part++) {
        if (**part) {
            ebs_autoclose int outer = fd;
            fd = locate_part(state, outer, *part);
        }
    }
    return fd;
}

int ebs_locate_safely(int root, const char *path)
{
    return *path ? locate_from(&(walk){root, MOST_LINKS}, root, path) : fail(ENOENT);
}

int ebs_locate(const char *path)
{
    return geteuid() == 0 ? ebs_locate_safely(AT_FDCWD, path) : open(path, O_PATH | O_CLOEXEC);
}

bool ebs_is_strange_link(int errnum)
{
    return errnum == STRANGE_LINK;
}

const char *ebs_locate_strerror(int errnum)
{
    return ebs_is_strange_link(errnum)
               ? "the way there is another user's symbolic link, which root does not follow"
               : g_strerror(errnum);
}

char *ebs_descriptor_path(int fd)
{
    return g_strdup_printf(EBS_DESCRIPTOR_FOLDER "%d", fd);
}

int ebs_reopen(int fd, int flags)
{
    g_autofree char *path = ebs_descriptor_path(fd);
    return open(path, flags | O_CLOEXEC);
}

/* The C library's setgroups would change every thread. */
static void set_thread_groups(const gid_t *groups, int count)
{
    syscall(SYS_setgroups, count, groups);
}

ebs_rights ebs_rights_of_owner(const struct stat *file)
{
    if (!ebs_is_stranger(file->st_uid))
        return (ebs_rights){0};
    int count = getgroups(0, NULL);
    ebs_rights before = {g_new(gid_t, count + 1), count};
    before.group_count = getgroups(count, before.groups);
    set_thread_groups(NULL, 0);
    setfsgid(file->st_gid ? file->st_gid : NO_GROUP);
    setfsuid(file->st_uid);
    return before;
}

void ebs_rights_restore(ebs_rights *rights)
{
    if (!rights->groups)
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
    set_thread_groups(rights->groups, rights->group_count);
    g_clear_pointer(&rights->groups, g_free);
}
