/* A part is one file of a run with --keep or --rotate. Each is a result of its own, and parts that
 * follow one another can be read as one. */
#pragma once

#include "result/input.h"
#include "result/model.h"

/* "20260301T012345-9f3c21aa-000017.ebs": when it began, in the recording's zone; the run; and its
 * number in the run. Readers go by the last two. */
typedef struct {
    uint32_t run;
    uint32_t number;
} ebs_part_id;

char *ebs_time_stamp(const ebs_setup *setup, int64_t time_ns); /* "20260301T012345" */
char *ebs_part_name(ebs_part_id id, const char *stamp);
bool ebs_part_parse_name(const char *path, ebs_part_id *id);

/* What a few of a part's chunk headers tell. */
typedef struct {
    uint64_t first_segment; /* its offset */
    uint32_t setup_checksum;
    int64_t begins_ns;
    bool is_whole; /* it ends with the end of a segment, so another part can follow it */
} ebs_part_outline;

ebs_error *ebs_part_open(const char *path, ebs_input **input, ebs_part_outline *outline);
