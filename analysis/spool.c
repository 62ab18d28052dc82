#include "analysis/spool.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/new_file.h"
#include "base/strangers.h"

struct ebs_spool {
    size_t most_in_memory;
    GString *memory;
    FILE *file; /* what follows `memory` */
    uint64_t size;
};

ebs_spool *ebs_spool_new(size_t most_in_memory)
{
    return g_memdup2(&(ebs_spool){most_in_memory, g_string_new(NULL), NULL, 0}, sizeof(ebs_spool));
}

void ebs_spool_free(ebs_spool *spool)
{
    g_string_free(spool->memory, TRUE);
    g_clear_pointer(&spool->file, fclose);
    g_free(spool);
}

uint64_t ebs_spool_size(const ebs_spool *spool)
{
    return spool->size;
}

static ebs_error *failure(void)
{
    return ebs_error_failed(
        "cannot keep the rows in a temporary file in %s: %s; set TMPDIR, or ask "
        "for fewer with --limit or --min-pct",
        g_get_tmp_dir(), ebs_locate_strerror(errno));
}

ebs_error *ebs_spool_append(ebs_spool *spool, const void *bytes, size_t size)
{
    size_t held = MIN(size, spool->most_in_memory - spool->memory->len), rest = size - held;
    spool->size += size;
    g_string_append_len(spool->memory, bytes, (gssize)held);
    if (!rest)
        return NULL;
    if (!spool->file && !(spool->file = ebs_temporary_file()))
        return failure();
    if (fwrite((const char *)bytes + held, 1, rest, spool->file) != rest || fflush(spool->file))
        return failure();
    return NULL;
}

ebs_error *ebs_spool_read(ebs_spool *spool, uint64_t offset, void *bytes, size_t size)
{
    size_t length = spool->memory->len;
    size_t held = offset < length ? MIN(size, length - offset) : 0, rest = size - held;
    if (held)
        memcpy(bytes, spool->memory->str + offset, held);
    if (rest && pread(fileno(spool->file), (char *)bytes + held, rest,
                      (off_t)(offset + held - length)) != (ssize_t)rest)
        return failure();
    return NULL;
}
