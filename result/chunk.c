#include "result/chunk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/units.h"

#define LARGEST_CHUNK (128 * EBS_MIB)

enum {
    LEVEL = 2,       /* a harder search takes several times as long, to save a few percent */
    WINDOW_LOG = 16, /* columns repeat only nearby, and a small window keeps the collector small */
    OWN_BLOCK_FROM = 200, /* a shorter column cannot pay for an entropy table of its own */
};

static const char magic[8] = {'\211', 'E', 'B', 'S', '\r', '\n', '\032', '\n'};

typedef struct __attribute__((packed)) {
    char magic[sizeof magic];
    uint32_t version;
} file_header;

typedef struct __attribute__((packed)) {
    uint32_t kind;
    uint32_t stored_size;
    uint32_t raw_size;
    uint32_t checksum;
    uint64_t first_ns;
    uint64_t last_ns;
    uint32_t header_checksum;
} chunk_header;

G_STATIC_ASSERT(sizeof(file_header) == EBS_FILE_HEADER_SIZE);
G_STATIC_ASSERT(sizeof(chunk_header) == EBS_CHUNK_HEADER_SIZE);

static uint32_t checksum(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

static chunk_header make_header(const ebs_chunk *chunk)
{
    chunk_header header = {
        .kind = htole32(chunk->kind),
        .stored_size = htole32(chunk->stored_size),
        .raw_size = htole32(chunk->raw_size),
        .checksum = htole32(chunk->checksum),
        .first_ns = htole64((uint64_t)chunk->first_ns),
        .last_ns = htole64((uint64_t)chunk->last_ns),
    };
    header.header_checksum = htole32(checksum(&header, offsetof(chunk_header, header_checksum)));
    return header;
}

void ebs_packer_clear(ebs_packer *packer)
{
    for (int i = 0; i < EBS_MAX_COLUMNS; i++)
        g_free(packer->columns[i].bytes);
    g_free(packer->output.bytes);
    ZSTD_freeCCtx(packer->compressor);
}

void ebs_packer_add_file_header(ebs_packer *packer)
{
    file_header header = {.version = htole32(EBS_FORMAT_VERSION)};
    memcpy(header.magic, magic, sizeof magic);
    ebs_column_append(&packer->output, &header, sizeof header);
}

static void compress_column(ebs_packer *packer, const ebs_column *column, ZSTD_EndDirective then)
{
    ZSTD_inBuffer in = {column->bytes, column->size, 0};
    size_t unflushed;
    do {
        ebs_column_reserve(&packer->output, ZSTD_compressBound(column->size));
        ZSTD_outBuffer out = {packer->output.bytes, packer->output.capacity, packer->output.size};
        unflushed = ZSTD_compressStream2(packer->compressor, &out, &in, then);
        if (ZSTD_isError(unflushed)) /* out of memory, which GLib treats the same way */
            g_error("cannot compress: %s", ZSTD_getErrorName(unflushed));
        packer->output.size = out.pos;
    } while (in.pos < in.size || (then != ZSTD_e_continue && unflushed));
}

static void start_frame(ebs_packer *packer, size_t raw_size)
{
    if (!packer->compressor) {
        packer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_windowLog, WINDOW_LOG);
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, LEVEL);
    }
    ZSTD_CCtx_setPledgedSrcSize(packer->compressor, raw_size);
}

void ebs_packer_add_chunk(ebs_packer *packer, ebs_chunk_kind kind, int64_t first_ns,
                          int64_t last_ns)
{
    size_t count = EBS_MAX_COLUMNS, raw_size = 0;
    while (count && !packer->columns[count - 1].size)
        count--;
    ebs_column directory = {0};
    ebs_put(&directory, count);
    for (size_t i = 0; i < count; i++) {
        ebs_put(&directory, packer->columns[i].size);
        raw_size += packer->columns[i].size;
    }
    raw_size += directory.size;

    size_t header_at = packer->output.size;
    ebs_column_reserve(&packer->output, sizeof(chunk_header));
    size_t payload_at = packer->output.size += sizeof(chunk_header);
    start_frame(packer, raw_size);
    compress_column(packer, &directory, count ? ZSTD_e_continue : ZSTD_e_end);
    g_free(directory.bytes);
    for (size_t i = 0; i < count; i++) {
        ebs_column *column = &packer->columns[i];
        ZSTD_EndDirective then = column->size >= OWN_BLOCK_FROM ? ZSTD_e_flush : ZSTD_e_continue;
        compress_column(packer, column, i == count - 1 ? ZSTD_e_end : then);
        column->size = 0;
    }

    size_t stored_size = packer->output.size - payload_at;
    chunk_header header = make_header(&(ebs_chunk){
        .kind = kind,
        .stored_size = (uint32_t)stored_size,
        .raw_size = (uint32_t)raw_size,
        .checksum = checksum(packer->output.bytes + payload_at, stored_size),
        .first_ns = first_ns,
        .last_ns = last_ns,
    });
    memcpy(packer->output.bytes + header_at, &header, sizeof header);
    packer->first_ns = MIN(packer->first_ns, first_ns);
    packer->last_ns = MAX(packer->last_ns, last_ns);
}

static chunk_header make_segment_header(int64_t begins_ns, uint32_t to_summary)
{
    return make_header(&(ebs_chunk){.kind = EBS_CHUNK_SEGMENT,
                                    .raw_size = to_summary,
                                    .first_ns = begins_ns,
                                    .last_ns = begins_ns});
}

void ebs_packer_add_segment_header(ebs_packer *packer, int64_t begins_ns)
{
    chunk_header header = make_segment_header(begins_ns, 0);
    ebs_column_append(&packer->output, &header, sizeof header);
}

void ebs_link_summary(int fd, uint64_t offset, int64_t begins_ns, uint64_t summary_offset)
{
    /* With O_APPEND, Linux would add the header to the end instead. */
    if (summary_offset - offset > LARGEST_CHUNK || fcntl(fd, F_GETFL) & O_APPEND)
        return;
    chunk_header header = make_segment_header(begins_ns, (uint32_t)(summary_offset - offset));
    ssize_t written G_GNUC_UNUSED = pwrite(fd, &header, sizeof header, (off_t)offset);
}

void ebs_unpacker_clear(ebs_unpacker *unpacker)
{
    g_free(unpacker->stored.bytes);
    g_free(unpacker->raw.bytes);
    ZSTD_freeDCtx(unpacker->decompressor);
}

ebs_error *ebs_read_file_header(ebs_input *input, const char *path, uint32_t *version)
{
    file_header header;
    bool is_there = ebs_input_read(input, &header, sizeof header, 0);
    if (!is_there && errno)
        return ebs_error_errno(errno, "cannot read %s", path);
    if (!is_there || memcmp(header.magic, magic, sizeof magic) != 0)
        return ebs_error_failed("%s is not an ebs result; name a file that 'ebs run' wrote", path);
    *version = le32toh(header.version);
    if (*version == 0 || *version > EBS_FORMAT_VERSION)
        return ebs_error_failed(
            "%s has format version %u, and this ebs reads up to %u; use a newer ebs", path,
            *version, EBS_FORMAT_VERSION);
    return NULL;
}

ebs_chunk_state ebs_read_chunk_header(ebs_input *input, uint64_t end, uint64_t offset,
                                      ebs_chunk *chunk)
{
    chunk_header header;
    if (!ebs_input_read(input, &header, sizeof header, offset))
        return EBS_CHUNK_CUT;
    if (le32toh(header.header_checksum) !=
        checksum(&header, offsetof(chunk_header, header_checksum)))
        return EBS_CHUNK_DAMAGED;
    *chunk = (ebs_chunk){
        .kind = le32toh(header.kind),
        .stored_size = le32toh(header.stored_size),
        .raw_size = le32toh(header.raw_size),
        .checksum = le32toh(header.checksum),
        .first_ns = (int64_t)le64toh(header.first_ns),
        .last_ns = (int64_t)le64toh(header.last_ns),
        .offset = offset,
    };
    if (chunk->stored_size > LARGEST_CHUNK || chunk->raw_size > LARGEST_CHUNK ||
        chunk->first_ns < 0 || chunk->last_ns < chunk->first_ns ||
        chunk->last_ns / EBS_TICK > EBS_MOST_TICKS)
        return EBS_CHUNK_DAMAGED;
    return ebs_chunk_end(chunk) <= end ? EBS_CHUNK_WHOLE : EBS_CHUNK_CUT;
}

static bool split_columns(ebs_unpacker *unpacker, size_t raw_size)
{
    unpacker->broken = false;
    ebs_cursor directory = {unpacker->raw.bytes, unpacker->raw.bytes + raw_size, &unpacker->broken};
    size_t sizes[EBS_MAX_COLUMNS] = {0};
    uint64_t count = ebs_get(&directory);
    for (uint64_t i = 0; i < count && !unpacker->broken; i++) {
        size_t size = ebs_get(&directory);
        if (i < EBS_MAX_COLUMNS)
            sizes[i] = size;
    }
    const uint8_t *next = directory.next;
    for (int i = 0; i < EBS_MAX_COLUMNS; i++) {
        if (sizes[i] > (size_t)(directory.end - next))
            return false;
        unpacker->columns[i] = (ebs_cursor){next, next + sizes[i], &unpacker->broken};
        next += sizes[i];
    }
    return !unpacker->broken;
}

bool ebs_unpacker_open(ebs_unpacker *unpacker, ebs_input *input, const ebs_chunk *chunk)
{
    if (!unpacker->decompressor)
        unpacker->decompressor = ZSTD_createDCtx();
    ebs_column_reserve(&unpacker->stored, chunk->stored_size + 1);
    ebs_column_reserve(&unpacker->raw, chunk->raw_size + 1);
    uint8_t *stored = unpacker->stored.bytes;
    return ebs_input_read(input, stored, chunk->stored_size,
                          chunk->offset + EBS_CHUNK_HEADER_SIZE) &&
           checksum(stored, chunk->stored_size) == chunk->checksum &&
           ZSTD_decompressDCtx(unpacker->decompressor, unpacker->raw.bytes, chunk->raw_size, stored,
                               chunk->stored_size) == chunk->raw_size &&
           split_columns(unpacker, chunk->raw_size);
}
