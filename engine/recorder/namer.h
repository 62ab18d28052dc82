/* Gives new frames their modules and functions. It runs on the writing thread, since reading a
 * symbol table can take longer than a ring can wait. */
#pragma once

#include "engine/recorder/code_file.h"
#include "result/writer.h"

/* A frame that has no name yet. */
typedef struct {
    ebs_code_file *file;
    uint64_t address;
} ebs_code_address;

/* A data address that lies in a segment of an ELF file, and so may be a variable's. */
typedef struct {
    ebs_code_file *file;
    uint32_t process;
    int64_t time_ns; /* the result's */
    uint64_t address;
    uint64_t bias;
} ebs_data_use;

typedef struct ebs_namer ebs_namer;

ebs_namer *ebs_namer_new(void);
void ebs_namer_free(ebs_namer *namer);

/* Numbers modules, functions and frames from 0 again. */
void ebs_namer_begin_segment(ebs_namer *namer);

/* Adds the next frame to `batch`, with its function and module if they are new. */
void ebs_namer_add_frame(ebs_namer *namer, ebs_batch *batch, const ebs_code_address *place);

/* Adds the variable to `batch`, if there is one and it is new to this segment. */
void ebs_namer_add_variable(ebs_namer *namer, ebs_batch *batch, const ebs_data_use *use);

/* The last call for a file: some JIT runtimes write their map only as they exit. */
void ebs_namer_finish_file(ebs_namer *namer, ebs_batch *batch, ebs_code_file *file);
