/* From a frame's code object and instruction to its function and line. */
#pragma once

#include "runtime/python/versions.h"

/* The code objects that have been read, of all processes. Its size has a cap. */
typedef struct ebs_python_codes ebs_python_codes;

ebs_python_codes *ebs_python_codes_new(const ebs_language_context *context);
void ebs_python_codes_free(ebs_python_codes *codes);

typedef struct {
    /* NULL for the frames that the interpreter adds for itself, and its tracebacks leave out. */
    const ebs_runtime_frame *frame;
    uint64_t code_size; /* of the object, with its bytecode */
    bool was_new;       /* it had to be read from the process */
} ebs_python_name;

/* `process` tells apart the processes of a run. False if the frame has no code object, or not the
 * one that it had when it was read. */
bool ebs_python_name_frame(ebs_python_codes *codes, const ebs_python_build *build, uint32_t process,
                           const ebs_python_frame *frame, int64_t time_ns, ebs_python_name *name);
