#include "result/excerpt.h"

#include <errno.h>
#include <unistd.h>

#include "base/each.h"
#include "base/new_file.h"
#include "base/units.h"
#include "result/chunk.h"

#define COPY_BYTES (256 * EBS_KIB)

typedef struct {
    int fd;
    uint64_t first_segment;
    uint64_t size;
} piece;

struct ebs_excerpt {
    GArray *pieces;
    ebs_packer ending;
};

ebs_excerpt *ebs_excerpt_new(const ebs_notices *reasons)
{
    ebs_excerpt *excerpt = g_new0(ebs_excerpt, 1);
    excerpt->pieces = g_array_new(FALSE, FALSE, sizeof(piece));
    for (guint i = 0; i < reasons->len; i++)
        ebs_put_text(&excerpt->ending.columns[0], reasons->pdata[i]);
    ebs_packer_add_chunk(&excerpt->ending, EBS_CHUNK_SNAPSHOT, 0, 0);
    return excerpt;
}

void ebs_excerpt_free(ebs_excerpt *excerpt)
{
    if (!excerpt)
        return;
    EBS_EACH(const piece, each, excerpt->pieces)
        close(each->fd);
    g_array_unref(excerpt->pieces);
    ebs_packer_clear(&excerpt->ending);
    g_free(excerpt);
}

void ebs_excerpt_prepend(ebs_excerpt *excerpt, int fd, uint64_t first_segment, uint64_t size)
{
    g_array_prepend_val(excerpt->pieces, ((piece){fd, first_segment, size}));
}

/* Only the first part gives its header and setup. */
static uint64_t start_of(const ebs_excerpt *excerpt, const piece *which)
{
    return which == (const piece *)excerpt->pieces->data ? 0 : which->first_segment;
}

uint64_t ebs_excerpt_size(const ebs_excerpt *excerpt)
{
    uint64_t size = excerpt->ending.output.size;
    EBS_EACH(const piece, each, excerpt->pieces)
        size += each->size - start_of(excerpt, each);
    return size;
}

int ebs_excerpt_write(const ebs_excerpt *excerpt, int fd)
{
    g_autofree char *buffer = g_malloc(COPY_BYTES);
    EBS_EACH(const piece, each, excerpt->pieces) {
        for (uint64_t offset = start_of(excerpt, each); offset < each->size;) {
            ssize_t got =
                pread(each->fd, buffer, MIN(COPY_BYTES, each->size - offset), (off_t)offset);
            if (got <= 0)
                return got ? errno : ENODATA;
            int errnum = ebs_write_rest(fd, buffer, (size_t)got, &(size_t){0});
            if (errnum)
                return errnum;
            offset += (size_t)got;
        }
    }
    return ebs_write_rest(fd, excerpt->ending.output.bytes, excerpt->ending.output.size,
                          &(size_t){0});
}
