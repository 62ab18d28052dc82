#include "binary/elf/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/process_maps.h"
#include "binary/elf/safe_open.h"

enum {
    MAX_DESCRIPTORS = 1024 /* of a process, that are looked through */
};

static int64_t nanoseconds(struct timespec time)
{
    return CLAMP(time.tv_sec, 0, INT64_MAX / EBS_SECOND - 1) * EBS_SECOND + time.tv_nsec;
}

/* A date in the future tells of a file server's clock or of `touch`, not of a write. */
static bool written_since(const struct stat *status, int64_t time)
{
    int64_t modified = nanoseconds(status->st_mtim);
    return modified > time && nanoseconds(status->st_ctim) > time &&
           modified <= ebs_clock_ns(CLOCK_REALTIME);
}

static bool has_generation(int fd, uint64_t generation)
{
    long actual = 0;
    if (generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &actual) != 0)
        return true;
    return (uint32_t)actual == (uint32_t)generation;
}

/* Devices are not compared, and inodes only in their low half: on overlayfs and btrfs, `stat`
 * and a mapping disagree about the rest. */
static int open_if_same(int located, const ebs_mapped_file *file)
{
    struct stat status;
    int fd = ebs_open_located(located, &status);
    if (fd >= 0 &&
        ((uint32_t)status.st_ino != (uint32_t)file->inode ||
         written_since(&status, file->mapped_at) || !has_generation(fd, file->generation)))
        ebs_close(&fd);
    return fd;
}

static int locate_in_proc(pid_t pid, const char *entry)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_by_mapping(const ebs_mapped_file *file)
{
    char mapping[64];
    snprintf(mapping, sizeof mapping, "map_files/%" PRIx64 "-%" PRIx64, file->start,
             file->start + file->length);
    return open_if_same(locate_in_proc(file->pid, mapping), file);
}

int ebs_mapped_file_open_in_root_of(const ebs_mapped_file *file, pid_t pid)
{
    ebs_autoclose int root = locate_in_proc(pid, "root");
    return root < 0 ? -1 : open_if_same(ebs_locate_safely(root, file->path), file);
}

static int open_in_its_root(const ebs_mapped_file *file)
{
    return ebs_mapped_file_open_in_root_of(file, file->pid);
}

static int open_by_path(const ebs_mapped_file *file)
{
    return open_if_same(ebs_locate_safely(AT_FDCWD, file->path), file);
}

/* Unlike map_files, the last two ways reach a deleted file without privilege. */
static int open_as_program(const ebs_mapped_file *file)
{
    return open_if_same(locate_in_proc(file->pid, "exe"), file);
}

static int open_by_descriptor(const ebs_mapped_file *file)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", file->pid);
    g_autofree char *deleted = g_strconcat(file->path, EBS_DELETED_SUFFIX, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    int fd = -1;
    const char *name;
    for (int i = 0; entries && fd < 0 && i < MAX_DESCRIPTORS && (name = g_dir_read_name(entries));
         i++) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (g_strcmp0(target, deleted) == 0)
            fd = open_if_same(open(link, O_PATH | O_CLOEXEC), file);
    }
    return fd;
}

int ebs_mapped_file_open(const ebs_mapped_file *file)
{
    int (*const ways[])(const ebs_mapped_file *) = {open_by_mapping, open_in_its_root, open_by_path,
                                                    open_as_program, open_by_descriptor};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        errno = 0;
        int fd = ways[i](file);
        if (fd >= 0 || errno == EMFILE || errno == ENFILE)
            return fd;
    }
    errno = ENOENT;
    return -1;
}
