#include "result/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/search.h"
#include "base/strangers.h"
#include "result/stand_ins.h"

typedef struct {
    char *path;
    int fd;         /* -1 once it is released */
    uint64_t start; /* in the input */
    uint64_t skip;  /* the file's bytes before that */
} piece;

struct ebs_input {
    GArray *pieces;
    uint64_t size;
    bool is_being_written;

    GMutex lock; /* for the two below */
    const piece *reopened;
    int reopened_fd;
};

static piece *piece_at(const ebs_input *input, size_t index)
{
    return &g_array_index(input->pieces, piece, index);
}

static void clear_piece(void *data)
{
    g_free(((piece *)data)->path);
    ebs_close(&((piece *)data)->fd);
}

/* To open anything else could block, or set off a device. */
static ebs_error *open_regular(const char *path, int *fd)
{
    if ((*fd = ebs_stand_in_open(path)) >= 0)
        return NULL;
    struct stat status;
    ebs_autoclose int located = open(path, O_PATH | O_CLOEXEC);
    if (located < 0 || fstat(located, &status) != 0)
        return ebs_error_errno(errno, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return ebs_error_failed("%s is not an ebs result, since it is not a regular file; name a "
                                "file that 'ebs run' wrote",
                                path);
    *fd = ebs_reopen(located, O_RDONLY | O_NONBLOCK);
    if (*fd < 0 && errno == ENOENT) /* /proc is not mounted */
        *fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? ebs_error_errno(errno, "cannot open %s", path) : NULL;
}

/* Unlike flock, this kind of lock can be asked about without taking it. It lies far past the data,
 * since on SMB a lock keeps readers from the bytes that it covers. */
static struct flock writers_lock(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = 1LL << 62, .l_len = 1};
}

void ebs_mark_being_written(int fd, bool is_written)
{
    struct flock lock = writers_lock(is_written ? F_WRLCK : F_UNLCK);
    fcntl(fd, F_OFD_SETLK, &lock);
}

ebs_error *ebs_input_open(const char *path, ebs_input **out)
{
    ebs_autoclose int fd = -1;
    EBS_TRY(open_regular(path, &fd));
    /* The lock comes before the size, or a run that ended in between would look killed. */
    struct flock lock = writers_lock(F_RDLCK);
    bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return ebs_error_errno(errno, "cannot open %s", path);
    ebs_input *input = *out = g_atomic_rc_box_new0(ebs_input);
    input->pieces = g_array_new(FALSE, FALSE, sizeof(piece));
    g_array_set_clear_func(input->pieces, clear_piece);
    g_array_append_val(input->pieces, ((piece){.path = g_strdup(path), .fd = ebs_steal_fd(&fd)}));
    input->size = (uint64_t)status.st_size;
    input->is_being_written = is_locked;
    input->reopened_fd = -1;
    g_mutex_init(&input->lock);
    return NULL;
}

ebs_input *ebs_input_ref(ebs_input *input)
{
    return g_atomic_rc_box_acquire(input);
}

static void clear_input(void *data)
{
    ebs_input *input = data;
    g_array_unref(input->pieces);
    ebs_close(&input->reopened_fd);
    g_mutex_clear(&input->lock);
}

void ebs_input_unref(ebs_input *input)
{
    if (input)
        g_atomic_rc_box_release_full(input, clear_input);
}

void ebs_input_append(ebs_input *input, ebs_input *next, uint64_t skip)
{
    ebs_input_rest(input);
    piece *taken = piece_at(next, 0);
    piece added = {g_strdup(taken->path), ebs_steal_fd(&taken->fd), input->size, skip};
    g_array_append_val(input->pieces, added);
    input->size += next->size - skip;
    input->is_being_written = next->is_being_written;
}

void ebs_input_release_last(ebs_input *input)
{
    ebs_close(&piece_at(input, input->pieces->len - 1)->fd);
}

void ebs_input_rest(ebs_input *input)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&input->lock);
    input->reopened = NULL;
    ebs_close(&input->reopened_fd);
}

uint64_t ebs_input_size(const ebs_input *input)
{
    return input->size;
}

unsigned ebs_input_file_count(const ebs_input *input)
{
    return input->pieces->len;
}

bool ebs_input_is_being_written(const ebs_input *input)
{
    return input->is_being_written;
}

static const piece *find_piece(const ebs_input *input, uint64_t offset)
{
    size_t begun = EBS_COUNT_LEADING(i, input->pieces->len, piece_at(input, i)->start <= offset);
    return piece_at(input, begun - 1);
}

bool ebs_input_read(ebs_input *input, void *bytes, size_t size, uint64_t offset)
{
    errno = 0;
    if (offset > input->size || size > input->size - offset)
        return false;
    const piece *found = find_piece(input, offset);
    off_t in_file = (off_t)(offset - found->start + found->skip);
    if (found->fd >= 0)
        return pread(found->fd, bytes, size, in_file) == (ssize_t)size;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&input->lock);
    if (input->reopened != found) {
        ebs_close(&input->reopened_fd);
        ebs_error_free(open_regular(found->path, &input->reopened_fd));
        input->reopened = found;
    }
    return pread(input->reopened_fd, bytes, size, in_file) == (ssize_t)size;
}

char *ebs_input_describe_offset(const ebs_input *input, uint64_t offset)
{
    if (input->pieces->len == 1)
        return g_strdup_printf("byte %" PRIu64, offset);
    const piece *found = find_piece(input, offset);
    g_autofree char *name = g_path_get_basename(found->path);
    return g_strdup_printf("byte %" PRIu64 " of %s", offset - found->start + found->skip, name);
}
