/* Within result/: each kind of chunk has one file that both writes and reads it. */
#pragma once

#include "result/chunk.h"
#include "result/reader.h"
#include "result/writer.h"

struct ebs_result_file {
    int fd;
    GStringChunk *strings;
    GArray *sample_chunks;   /* of ebs_chunk */
    GArray *switch_chunks;   /* of ebs_chunk: switches and states, in the file's order */
    GArray *depths;          /* of uint16_t, by stack ID */
    uint32_t frames_used;    /* by stack nodes so far */
    uint32_t functions_used; /* by frames so far */
    bool switches_follow;    /* the last tables announced a chunk of switches */
    GPtrArray *watches;      /* of ebs_segment_watch */
    bool online[EBS_MAX_CPUS];
    bool masked[EBS_MAX_CPUS];
};

/* Notes the damage on the result. */
void ebs_result_skip_chunk(ebs_result *result, const ebs_chunk *chunk);

void ebs_setup_encode(const ebs_setup *setup, ebs_packer *packer);
ebs_setup *ebs_setup_decode(ebs_unpacker *unpacker); /* NULL if damaged */

/* What the encoder of the tables remembers from batch to batch. */
typedef struct {
    size_t event_count;
    GArray *function_starts; /* of uint64_t */
    uint32_t functions_used;
    uint32_t frames_used;
    uint32_t stack_count;
} ebs_tables_encoder;

void ebs_tables_encode(ebs_tables_encoder *encoder, const ebs_batch *batch,
                       const ebs_totals *totals, ebs_packer *packer);
bool ebs_tables_decode(ebs_result *result, ebs_unpacker *unpacker);

void ebs_samples_encode(const GArray *samples, ebs_packer *packer);

/* Remembers each live thread's state, so that a reader can start in the middle of the file. */
typedef struct ebs_switches_encoder ebs_switches_encoder;

ebs_switches_encoder *ebs_switches_encoder_new(void);
void ebs_switches_encoder_free(ebs_switches_encoder *encoder);
void ebs_switches_encode(ebs_switches_encoder *encoder, const GArray *transitions,
                         ebs_packer *packer);

/* Replaces the contents of `transitions` with a chunk of switches or states. False if damaged. */
bool ebs_switches_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                         GArray *transitions);
