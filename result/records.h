/* Within result/: the chunks of samples, switches, marks and counts. Each kind has one file that
 * both writes and reads it. A decoder replaces the contents of what it is given to fill, and
 * returns false if the chunk is damaged. */
#pragma once

#include "result/fields.h"
#include "result/tables.h"

typedef struct {
    GArray *samples;  /* of ebs_sample, which point into the rest */
    GArray *fields;   /* of ebs_sample_fields */
    GArray *branches; /* of ebs_branch */
    GArray *counters; /* of ebs_counter_value */
} ebs_decoded_samples;

void ebs_samples_encode(const GArray *samples, const ebs_id_shift *shift, ebs_packer *packer);
bool ebs_samples_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                        ebs_decoded_samples *decoded);

/* `columns` are by ebs_field, and `last` has each field's last value in the chunk. Decoding reads
 * the fields that are present, and adds their lists to those of `decoded`. */
void ebs_fields_encode(const ebs_sample_fields *fields, const ebs_id_shift *shift,
                       ebs_sample_fields *last, ebs_column *columns);
void ebs_fields_decode(const ebs_result *result, ebs_cursor *columns, ebs_sample_fields *last,
                       ebs_decoded_samples *decoded, ebs_sample_fields *fields);

/* Remembers each live thread's state, so that a reader can start in the middle of the file. */
typedef struct ebs_switches_encoder ebs_switches_encoder;

ebs_switches_encoder *ebs_switches_encoder_new(const ebs_setup *setup);
void ebs_switches_encoder_free(ebs_switches_encoder *encoder);
void ebs_switches_encode(ebs_switches_encoder *encoder, const GArray *transitions,
                         const ebs_id_shift *shift, ebs_packer *packer);
void ebs_switches_encode_states(ebs_switches_encoder *encoder, ebs_packer *packer);
bool ebs_switches_has_thread(const ebs_switches_encoder *encoder, uint32_t thread);

/* Replaces each stack in the states, EBS_NONE included. */
void ebs_switches_move_stacks(ebs_switches_encoder *encoder,
                              uint32_t (*move)(void *context, uint32_t stack), void *context);

/* For a chunk of switches or of states. */
bool ebs_switches_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                         GArray *transitions);

/* Remembers the regions that are open, for the next segment to repeat. */
typedef struct ebs_marks_encoder ebs_marks_encoder;

ebs_marks_encoder *ebs_marks_encoder_new(void);
void ebs_marks_encoder_free(ebs_marks_encoder *encoder);
void ebs_marks_encode(ebs_marks_encoder *encoder, const GArray *marks, ebs_packer *packer);
void ebs_marks_encode_open(ebs_marks_encoder *encoder, int64_t time_ns, ebs_packer *packer);
bool ebs_marks_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                      GArray *marks);

void ebs_counts_encode(const GArray *counts, ebs_packer *packer);
bool ebs_counts_decode(const ebs_result *result, ebs_cursor *columns, GArray *counts);
