#include "result/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/new_file.h"
#include "base/strangers.h"
#include "base/units.h"
#include "result/part.h"

/* Room is made a part at a time, so no part should take more than this share of it. */
#define PARTS_IN_ROOM 8
#define SMALLEST_LARGE_PART (16 * EBS_KIB)

typedef struct {
    uint32_t number;
    char *name; /* NULL in memory */
    int fd;     /* in memory; else -1 */
    ino_t inode;
    int64_t begins_ns;
    int64_t ends_ns; /* INT64_MAX for the latest */
    uint64_t first_segment;
    uint64_t size; /* up to its last whole write */
    bool is_abandoned;
} part;

struct ebs_store {
    int folder;
    int64_t keep_ns;
    uint64_t max_size;
    int64_t pinned_ns;
    const ebs_setup *setup;

    GQueue parts;
    part *open;        /* the one that is being written, or NULL; it joins `parts` once it exists */
    ebs_new_file file; /* of that one */
    ebs_store_status now;

    GMutex lock;
    ebs_store_status published;
};

static void free_part(void *data)
{
    part *self = data;
    ebs_close(&self->fd);
    g_free(self->name);
    g_free(self);
}

ebs_store *ebs_store_new(int folder, int64_t keep_ns, uint64_t max_size)
{
    ebs_store *store = g_new(ebs_store, 1);
    *store = (ebs_store){.folder = folder,
                         .keep_ns = keep_ns,
                         .max_size = max_size,
                         .pinned_ns = INT64_MAX,
                         .file = EBS_NO_NEW_FILE,
                         .now.run = g_random_int()};
    store->published = store->now;
    g_mutex_init(&store->lock);
    return store;
}

static bool is_listed(ebs_store *store, const part *which)
{
    return which == g_queue_peek_tail(&store->parts);
}

static void close_part(ebs_store *store)
{
    if (store->open && !is_listed(store, store->open))
        free_part(store->open);
    store->open = NULL;
    /* A snapshot may hold the same open file, which would keep the mark. */
    if (store->file.fd >= 0)
        ebs_mark_being_written(store->file.fd, false);
    ebs_new_file_clear(&store->file);
}

void ebs_store_free(ebs_store *store)
{
    if (!store)
        return;
    close_part(store);
    g_queue_clear_full(&store->parts, free_part);
    g_mutex_clear(&store->lock);
    g_free(store);
}

/* Users may move or remove parts while the run goes on. */
static bool is_there(const ebs_store *store, const part *which)
{
    struct stat status;
    return !which->name ||
           (fstatat(store->folder, which->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_ino == which->inode);
}

/* The oldest part, unless it is being written. */
static part *oldest(ebs_store *store)
{
    part *first = g_queue_peek_head(&store->parts);
    return first == store->open ? NULL : first;
}

static void drop_oldest(ebs_store *store)
{
    part *first = g_queue_pop_head(&store->parts);
    if (first->name && is_there(store, first))
        unlinkat(store->folder, first->name, 0);
    store->now.size -= first->size;
    free_part(first);
}

void ebs_store_discard(ebs_store *store)
{
    close_part(store);
    while (oldest(store))
        drop_oldest(store);
}

void ebs_store_pin(ebs_store *store, int64_t from_ns)
{
    store->pinned_ns = from_ns;
}

ebs_store_status ebs_store_get_status(ebs_store *store)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);
    return store->published;
}

void ebs_store_describe(ebs_store *store, const ebs_setup *setup)
{
    store->setup = setup;
}

static char *name_part(const ebs_store *store, const part *which)
{
    g_autofree char *stamp = ebs_time_stamp(store->setup, which->begins_ns);
    return ebs_part_name((ebs_part_id){store->now.run, which->number}, stamp);
}

void ebs_store_begin_part(ebs_store *store, int64_t begins_ns, uint64_t first_segment)
{
    close_part(store);
    part *last = g_queue_peek_tail(&store->parts);
    if (last)
        last->ends_ns = MIN(last->ends_ns, begins_ns);
    store->open = g_new(part, 1);
    *store->open = (part){.number = ++store->now.number,
                          .fd = -1,
                          .begins_ns = begins_ns,
                          .ends_ns = INT64_MAX,
                          .first_segment = first_segment};
    store->open->name = store->folder >= 0 ? name_part(store, store->open) : NULL;
}

static int make_file(ebs_store *store)
{
    ebs_new_file_clear(&store->file);
    if (store->folder >= 0)
        return ebs_new_file_open_in(&store->file, store->folder, EBS_FILE_GROWS);
    store->file.fd = memfd_create("ebs-kept", MFD_CLOEXEC);
    return store->file.fd < 0 ? errno : 0;
}

/* A part gets its name only once it can be read. */
static int write_first(ebs_store *store, const char *bytes, size_t size)
{
    part *new = store->open;
    struct stat status;
    int errnum = make_file(store) ?: ebs_write_rest(store->file.fd, bytes, size, &(size_t){0});
    if (errnum || fstat(store->file.fd, &status) != 0)
        return errnum ?: errno;
    ebs_mark_being_written(store->file.fd, true);
    if (new->name)
        errnum = ebs_new_file_publish(&store->file, new->name, EBS_IF_TAKEN_FAIL);
    else if ((new->fd = fcntl(store->file.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        errnum = errno;
    if (errnum)
        return errnum;
    new->inode = status.st_ino;
    g_queue_push_tail(&store->parts, new);
    return 0;
}

static bool is_lack_of_room(int errnum)
{
    return errnum == ENOSPC || errnum == EDQUOT;
}

static int write_making_room(ebs_store *store, const char *bytes, size_t size)
{
    for (size_t done = 0;;) {
        int errnum = is_listed(store, store->open)
                         ? ebs_write_rest(store->file.fd, bytes, size, &done)
                         : write_first(store, bytes, size);
        if (!is_lack_of_room(errnum) || !oldest(store))
            return errnum;
        store->now.full_errno = errnum;
        drop_oldest(store);
    }
}

static void abandon_part(ebs_store *store, int errnum)
{
    store->open->is_abandoned = true;
    store->now.full_errno = errnum;
    store->now.has_lost_new = true;
    close_part(store);
}

static void enforce_limits(ebs_store *store)
{
    const part *latest = g_queue_peek_tail(&store->parts), *first;
    int64_t from_ns =
        store->keep_ns ? MIN(latest->begins_ns - store->keep_ns, store->pinned_ns) : 0;
    while ((first = oldest(store))) {
        bool is_too_much = store->max_size && store->now.size > store->max_size;
        bool is_wanted = (!store->keep_ns || first->ends_ns > from_ns) && is_there(store, first);
        if (is_wanted && !is_too_much)
            return;
        store->now.dropped_for_size |= is_wanted;
        drop_oldest(store);
    }
}

static uint64_t largest_part(const ebs_store *store)
{
    uint64_t room = store->max_size ?: UINT64_MAX;
    struct statvfs disk;
    if (store->folder >= 0 && fstatvfs(store->file.fd, &disk) == 0 && disk.f_blocks)
        room = MIN(room, store->now.size + (uint64_t)disk.f_bavail * disk.f_frsize);
    /* A quota shows only in having been met. */
    if (store->now.full_errno == EDQUOT)
        room = MIN(room, store->now.size);
    return MAX(room / PARTS_IN_ROOM, MIN(SMALLEST_LARGE_PART, store->max_size / 2 ?: UINT64_MAX));
}

ebs_error *ebs_store_write(ebs_store *store, const void *bytes, size_t size)
{
    int errnum = store->open ? write_making_room(store, bytes, size) : 0;
    if (is_lack_of_room(errnum) || errnum == EFBIG)
        abandon_part(store, errnum);
    else if (errnum)
        return ebs_error_errno(errnum, "cannot write the result");
    if (store->open) {
        store->open->size += size;
        store->now.size += size;
        enforce_limits(store);
    }
    store->now.wants_part = !store->open || store->open->size >= largest_part(store);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);
    store->published = store->now;
    return NULL;
}

int ebs_store_fd(const ebs_store *store)
{
    return store->file.fd;
}

static int open_part(const ebs_store *store, const part *which)
{
    if (!which->name)
        return fcntl(which->fd, F_DUPFD_CLOEXEC, 0);
    /* Someone else may own the folder, and have put another file in the part's place. */
    struct stat status;
    ebs_autoclose int located = openat(store->folder, which->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (located < 0 || fstat(located, &status) != 0)
        return -1;
    errno = ENOENT;
    return status.st_ino == which->inode && S_ISREG(status.st_mode) ? ebs_reopen(located, O_RDONLY)
                                                                    : -1;
}

ebs_error *ebs_store_excerpt(ebs_store *store, int64_t from_ns, const ebs_notices *reasons,
                             ebs_excerpt **out)
{
    g_autoptr(ebs_excerpt) excerpt = ebs_excerpt_new(reasons);
    const part *later = NULL;
    for (const GList *link = store->parts.tail; link; later = link->data, link = link->prev) {
        const part *each = link->data;
        if (later &&
            (each->ends_ns <= from_ns || each->is_abandoned || each->number + 1 != later->number))
            break;
        int fd = open_part(store, each);
        if (fd < 0 && errno == ENOENT && later)
            break;
        if (fd < 0)
            return ebs_error_errno(errno, "cannot read what was kept");
        ebs_excerpt_prepend(excerpt, fd, each->first_segment, each->size);
    }
    if (!later)
        return ebs_error_failed("nothing is kept, since the disk is full; make room");
    *out = g_steal_pointer(&excerpt);
    return NULL;
}
