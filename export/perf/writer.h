/* The bytes of a perf.data file: records, and the features that follow them. */
#pragma once

#include <stdio.h>

#include "pmu/perf_file.h"
#include "result/model.h"

/* Whose a record is, and when. */
typedef struct {
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint64_t id; /* of its event, from 1 */
    int32_t cpu;
} ebs_perf_origin;

typedef struct {
    FILE *out;
    GByteArray *bytes; /* of the record or feature at hand */
} ebs_perf_writer;

static inline void ebs_perf_add(ebs_perf_writer *writer, const void *bytes, size_t size)
{
    g_byte_array_append(writer->bytes, bytes, (guint)size);
}

static inline void ebs_perf_add32(ebs_perf_writer *writer, uint32_t value)
{
    ebs_perf_add(writer, &value, sizeof value);
}

static inline void ebs_perf_add64(ebs_perf_writer *writer, uint64_t value)
{
    ebs_perf_add(writer, &value, sizeof value);
}

/* Up to `longest` bytes of `text`, and then NULs up to a multiple of `alignment`. */
void ebs_perf_add_padded(ebs_perf_writer *writer, const char *text, size_t longest,
                         size_t alignment);

/* Writes what was added. */
void ebs_perf_flush(ebs_perf_writer *writer);

void ebs_perf_begin_record(ebs_perf_writer *writer, uint32_t type, uint16_t misc);

/* A record that the kernel could have written, other than a sample, ends with its `origin`. */
void ebs_perf_end_record(ebs_perf_writer *writer, const ebs_perf_origin *origin);

/* The fields of that origin, which every event must ask for. */
#define EBS_PERF_ORIGIN_FIELDS                                                                     \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)
