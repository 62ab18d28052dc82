/* The file's framing: a header, then checksummed chunks of compressed columns (docs/format.md). */
#pragma once

#include "base/error.h"
#include "result/column.h"
#include "result/input.h"

typedef enum {
    EBS_CHUNK_SETUP = 1,
    EBS_CHUNK_TABLES,
    EBS_CHUNK_SAMPLES,
    EBS_CHUNK_SWITCHES,
    EBS_CHUNK_STATES,
    EBS_CHUNK_SEGMENT, /* a header alone, whose `raw_size` is the distance to the summary, or 0 */
    EBS_CHUNK_OPENING,
    EBS_CHUNK_SUMMARY,
    EBS_CHUNK_MARKS,
    EBS_CHUNK_OPEN_REGIONS,
    EBS_CHUNK_COUNTS,
    EBS_CHUNK_SNAPSHOT, /* ends a copy of a run that went on */
} ebs_chunk_kind;

enum {
    EBS_FILE_HEADER_SIZE = 12,
    EBS_CHUNK_HEADER_SIZE = 36
};

typedef struct {
    uint32_t kind;
    uint32_t stored_size;
    uint32_t raw_size;
    uint32_t checksum;
    int64_t first_ns;
    int64_t last_ns;
    uint64_t offset; /* of its header in the file */
} ebs_chunk;

/* Gathers columns and turns them into chunks in `output`. */
typedef struct {
    ebs_column columns[EBS_MAX_COLUMNS];
    ebs_column output;
    struct ZSTD_CCtx_s *compressor;
    int64_t first_ns; /* each chunk widens these to its own times */
    int64_t last_ns;
} ebs_packer;

void ebs_packer_clear(ebs_packer *packer);
void ebs_packer_add_file_header(ebs_packer *packer);

/* Appends one chunk of the columns to the output, and empties them. */
void ebs_packer_add_chunk(ebs_packer *packer, ebs_chunk_kind kind, int64_t first_ns,
                          int64_t last_ns);

void ebs_packer_add_segment_header(ebs_packer *packer, int64_t begins_ns);

/* Tells the segment's header at `offset` where its summary is. Readers do without, if more slowly,
 * so a file that cannot be written out of order is no error. */
void ebs_link_summary(int fd, uint64_t offset, int64_t begins_ns, uint64_t summary_offset);

/* One chunk at a time, opened for reading. Columns that the chunk lacks are empty. */
typedef struct {
    ebs_cursor columns[EBS_MAX_COLUMNS];
    bool broken;
    ebs_column stored;
    ebs_column raw;
    struct ZSTD_DCtx_s *decompressor;
} ebs_unpacker;

void ebs_unpacker_clear(ebs_unpacker *unpacker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_unpacker, ebs_unpacker_clear)

ebs_error *ebs_read_file_header(ebs_input *input, const char *path, uint32_t *version);

typedef enum {
    EBS_CHUNK_WHOLE,
    EBS_CHUNK_CUT,
    EBS_CHUNK_DAMAGED
} ebs_chunk_state;

ebs_chunk_state ebs_read_chunk_header(ebs_input *input, uint64_t end, uint64_t offset,
                                      ebs_chunk *chunk);

/* False if the chunk is damaged. */
bool ebs_unpacker_open(ebs_unpacker *unpacker, ebs_input *input, const ebs_chunk *chunk);

static inline uint64_t ebs_chunk_end(const ebs_chunk *chunk)
{
    return chunk->offset + EBS_CHUNK_HEADER_SIZE + chunk->stored_size;
}
