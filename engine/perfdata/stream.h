/* Goes through one part of a perf.data file, record by record, in the order of the file. */
#pragma once

#include "engine/perfdata/recording.h"

/* Room for any record, and aligned for it. */
typedef union {
    struct perf_event_header header;
    uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
} ebs_record_buffer;

/* The record at `bytes`: in place if that is aligned, or else copied to `buffer`. */
const struct perf_event_header *ebs_record_aligned(const uint8_t *bytes, ebs_record_buffer *buffer);

typedef enum {
    EBS_STREAM_WHOLE,
    EBS_STREAM_CUT,     /* it ends within a record */
    EBS_STREAM_DAMAGED, /* what follows is no record */
} ebs_stream_end;

typedef struct ebs_perf_stream ebs_perf_stream;

/* With `decompress`, it gives the records within a compressed record in that one's place. */
ebs_perf_stream *ebs_perf_stream_new(const ebs_perf_part *part, bool decompress);
void ebs_perf_stream_free(ebs_perf_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_stream, ebs_perf_stream_free)

/* The next record, valid until the next call, or NULL at the end. `*stored` is where it lies in the
 * file, for those who need it longer; NULL if it was compressed. */
const struct perf_event_header *ebs_perf_stream_next(ebs_perf_stream *stream,
                                                     const uint8_t **stored);

/* Why there was no next record, and at which offset in the file. */
ebs_stream_end ebs_perf_stream_end(const ebs_perf_stream *stream, uint64_t *offset);
