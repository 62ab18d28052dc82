/* A result in the form that the fuzzer changes: no checksums, no compression and no lengths, so
 * that a change reaches the decoders. Each chunk is its kind, first tick and number of ticks, and
 * then its columns, each after a mark. */
#pragma once

#define CHUNK_MARK "\xfe\xfd\xc0"
#define COLUMN_MARK "\xfe\xfd\xc1"

enum {
    MARK_SIZE = 3
};
