#include "engine/perfdata/stream.h"

#include <sys/mman.h>
#include <zstd.h>

#include "base/units.h"

enum {
    UNPACKED_SIZE = 4 * sizeof(ebs_record_buffer),
    /* A copy of an idle stack packs about 1000 to 1. Far more than that is made to waste time. */
    MOST_PACKING = 4096,
    KEPT_BEHIND = 32 * EBS_MIB, /* of the file's pages, since sorting goes back to them */
    LAST_TYPE = 255,            /* leaves room for the types that are still to come */
    SIMPLEPERF_TYPES = 1 << 15, /* simpleperf's own types start here */
};

struct ebs_perf_stream {
    const uint8_t *file;
    size_t at;
    size_t end;
    size_t released; /* the pages before this offset have been given back */
    ebs_stream_end why;
    bool decompress;

    /* All of a part's compressed records are one zstd stream, so a record may span two. */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    ZSTD_outBuffer unpacked;
    size_t unpacked_at;
    uint64_t unpack_budget;

    ebs_record_buffer buffer;
};

const struct perf_event_header *ebs_record_aligned(const uint8_t *bytes, ebs_record_buffer *buffer)
{
    if ((uintptr_t)bytes % sizeof(uint64_t) == 0)
        return (const void *)bytes;
    memcpy(&buffer->header, bytes, sizeof buffer->header);
    return memcpy(buffer, bytes, buffer->header.size);
}

ebs_perf_stream *ebs_perf_stream_new(const ebs_perf_part *part, bool decompress)
{
    ebs_perf_stream *stream = g_new0(ebs_perf_stream, 1);
    stream->file = (const uint8_t *)g_mapped_file_get_contents(part->file);
    stream->at = part->offset;
    stream->end = part->offset + part->size;
    stream->decompress = decompress;
    stream->unpack_budget = (uint64_t)part->size * MOST_PACKING;
    return stream;
}

void ebs_perf_stream_free(ebs_perf_stream *stream)
{
    ZSTD_freeDStream(stream->zstd);
    g_free(stream->unpacked.dst);
    g_free(stream);
}

static bool is_credible(const struct perf_event_header *header)
{
    return header->size >= sizeof *header && header->type &&
           (header->type & ~(uint32_t)SIMPLEPERF_TYPES) <= LAST_TYPE;
}

/* The size of the record at `bytes`, or 0 if it is not all among `size` bytes. */
static size_t whole_record(ebs_perf_stream *stream, const uint8_t *bytes, size_t size)
{
    struct perf_event_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (!is_credible(&header))
        stream->why = EBS_STREAM_DAMAGED;
    return !stream->why && header.size <= size ? header.size : 0;
}

/* False if the compressed records so far hold no more. */
static bool unpack_more(ebs_perf_stream *stream)
{
    ZSTD_outBuffer *out = &stream->unpacked;
    out->pos -= stream->unpacked_at;
    memmove(out->dst, (uint8_t *)out->dst + stream->unpacked_at, out->pos);
    stream->unpacked_at = 0;
    size_t had = out->pos, had_read = stream->packed.pos;
    if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, out, &stream->packed)) ||
        out->pos - had > stream->unpack_budget) {
        stream->why = EBS_STREAM_DAMAGED;
        return false;
    }
    stream->unpack_budget -= out->pos - had;
    if (out->pos > had || stream->packed.pos > had_read)
        return true;
    /* zstd takes repeated calls that bring nothing for an error. */
    stream->packed.src = NULL;
    return false;
}

static const uint8_t *next_unpacked(ebs_perf_stream *stream)
{
    while (stream->packed.src && !stream->why) {
        const uint8_t *bytes = (uint8_t *)stream->unpacked.dst + stream->unpacked_at;
        size_t size = whole_record(stream, bytes, stream->unpacked.pos - stream->unpacked_at);
        stream->unpacked_at += size;
        if (size)
            return bytes;
        if (!unpack_more(stream))
            break;
    }
    return NULL;
}

/* The count of bytes with which some of perf's own records begin. */
static uint64_t leading_count(const uint8_t *record, size_t size, size_t width)
{
    uint64_t count = 0;
    if (size >= sizeof(struct perf_event_header) + width)
        memcpy(&count, record + sizeof(struct perf_event_header), width);
    return count;
}

static void begin_unpacking(ebs_perf_stream *stream, const uint8_t *record, size_t size,
                            bool counted)
{
    size_t start = sizeof(struct perf_event_header) + (counted ? sizeof(uint64_t) : 0);
    uint64_t count = counted ? leading_count(record, size, sizeof count) : size - start;
    if (size < start || count > size - start) {
        stream->why = EBS_STREAM_DAMAGED;
        return;
    }
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDStream();
        stream->unpacked = (ZSTD_outBuffer){g_malloc(UNPACKED_SIZE), UNPACKED_SIZE, 0};
    }
    stream->packed = (ZSTD_inBuffer){record + start, count, 0};
}

/* So that a large file does not count against the memory that ebs may use. */
static void release_pages(ebs_perf_stream *stream)
{
    if (stream->at - stream->released < (size_t)2 * KEPT_BEHIND)
        return;
    madvise((void *)(stream->file + stream->released), KEPT_BEHIND, MADV_DONTNEED);
    stream->released += KEPT_BEHIND;
}

static const uint8_t *next_stored(ebs_perf_stream *stream)
{
    /* perf record --threads leaves an empty file for an idle thread, which has no mapping. */
    if (!stream->file)
        return NULL;
    const uint8_t *record = stream->file + stream->at;
    size_t left = stream->end - stream->at, size = whole_record(stream, record, left);
    if (!size) {
        if (!stream->why && (left || stream->unpacked_at < stream->unpacked.pos))
            stream->why = EBS_STREAM_CUT;
        return NULL;
    }
    uint32_t type;
    memcpy(&type, record, sizeof type);
    uint64_t payload = type == EBS_PERF_RECORD_AUXTRACE       ? leading_count(record, size, 8)
                       : type == EBS_PERF_RECORD_TRACING_DATA ? leading_count(record, size, 4)
                                                              : 0;
    if (payload > left - size) {
        stream->why = EBS_STREAM_CUT;
        return NULL;
    }
    stream->at += size + payload;
    if (stream->decompress &&
        (type == EBS_PERF_RECORD_COMPRESSED || type == EBS_PERF_RECORD_COMPRESSED2))
        begin_unpacking(stream, record, size, type == EBS_PERF_RECORD_COMPRESSED2);
    release_pages(stream);
    return record;
}

const struct perf_event_header *ebs_perf_stream_next(ebs_perf_stream *stream,
                                                     const uint8_t **stored)
{
    while (!stream->why) {
        const uint8_t *record = next_unpacked(stream);
        *stored = NULL;
        if (record)
            return ebs_record_aligned(record, &stream->buffer);
        if (stream->why || !(*stored = next_stored(stream)))
            break;
        if (!stream->packed.src && !stream->why)
            return ebs_record_aligned(*stored, &stream->buffer);
    }
    return NULL;
}

ebs_stream_end ebs_perf_stream_end(const ebs_perf_stream *stream, uint64_t *offset)
{
    *offset = stream->at;
    return stream->why;
}
