#include "engine/live/containers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/elf_parts.h"

enum {
    MOST_CONTAINERS = 64
};

/* Processes with the same two see the same files. */
typedef struct {
    struct stat root;
    struct stat mounts;
} file_view;

static struct {
    pid_t pid; /* 0 for a free entry */
    file_view view;
} residents[MOST_CONTAINERS];
static unsigned next_resident;

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool is_same_view(const file_view *one, const file_view *other)
{
    return is_same_file(&one->root, &other->root) && is_same_file(&one->mounts, &other->mounts);
}

static bool read_view(pid_t pid, file_view *view)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *mounts = g_strdup_printf("/proc/%d/ns/mnt", pid);
    return stat(root, &view->root) == 0 && stat(mounts, &view->mounts) == 0;
}

void ebs_containers_note_process(pid_t pid)
{
    file_view view, other;
    if (!read_view(pid, &view) || (read_view(getpid(), &other) && is_same_view(&view, &other)))
        return;
    for (size_t i = 0; i < MOST_CONTAINERS; i++) {
        if (!residents[i].pid || !is_same_view(&residents[i].view, &view))
            continue;
        /* The oldest process is the likeliest to last. */
        if (!read_view(residents[i].pid, &other) || !is_same_view(&view, &other))
            residents[i].pid = pid;
        return;
    }
    residents[next_resident].pid = pid;
    residents[next_resident].view = view;
    next_resident = (next_resident + 1) % MOST_CONTAINERS;
}

int ebs_containers_open(const ebs_mapped_file *file)
{
    for (size_t i = 0; i < MOST_CONTAINERS; i++) {
        int fd = residents[i].pid ? ebs_mapped_file_open_in_root_of(file, residents[i].pid) : -1;
        if (fd >= 0)
            return fd;
    }
    errno = ENOENT;
    return -1;
}

/* The folder that a chroot made the process's root, as ebs sees it. */
static char *root_folder(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *folder = g_file_read_link(link, NULL);
    return g_strcmp0(folder, "/") != 0 ? g_steal_pointer(&folder) : NULL;
}

static int open_debug_file(pid_t pid, const ebs_elf *elf)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/root", pid);
    ebs_autoclose int root = open(link, O_PATH | O_CLOEXEC);
    g_autoptr(ebs_elf) found = root >= 0 ? ebs_debug_file_in_root(elf, root) : NULL;
    return found ? fcntl(found->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

bool ebs_containers_hold(pid_t tid, const char *path, int fd, int *debug_fd)
{
    /* A mapping's record has the path within the root, and /proc has the whole path. */
    g_autofree char *root = root_folder(tid);
    const char *inner_path = root ? ebs_path_within(path, root) : NULL;
    file_view view, own;
    bool lives = read_view(tid, &view);
    struct stat mapped, here;
    if ((lives && read_view(getpid(), &own) && is_same_view(&view, &own)) ||
        (!inner_path && fstat(fd, &mapped) == 0 && stat(path, &here) == 0 &&
         is_same_file(&mapped, &here)))
        return false;
    ebs_containers_note_process(tid);
    g_autoptr(ebs_elf) elf = NULL;
    ebs_error_free(ebs_elf_open(fd, inner_path ?: path, &elf));
    *debug_fd = -1;
    if (!elf || ebs_elf_has_dwarf(elf))
        return true;
    if (lives)
        *debug_fd = open_debug_file(tid, elf);
    for (size_t i = 0; !lives && *debug_fd < 0 && i < MOST_CONTAINERS && residents[i].pid; i++)
        *debug_fd = open_debug_file(residents[i].pid, elf);
    return true;
}
