/* Puts a reading's Python frames into a sample's native stack, where they fit. */
#pragma once

#include "runtime/python/code.h"

enum {
    EBS_PYTHON_RECENT_CODES = 8
};

/* Where a code object is, with its bytecode. */
typedef struct {
    uint64_t start;
    uint64_t size;
} ebs_python_code_range;

/* One process's interpreter. */
typedef struct {
    const ebs_language_context *context;
    ebs_python_codes *codes;
    ebs_python_build build;
    uint32_t serial;
    uint64_t eval_frame_size; /* on the C stack; 0 until one has been seen */
    int64_t new_code_ns;      /* the last sample that had a code object not seen before */
    /* The last different functions that late readings showed to be running. */
    ebs_python_code_range recent[EBS_PYTHON_RECENT_CODES];
    unsigned next_recent;
} ebs_python_interpreter;

static inline bool ebs_python_holds(const ebs_python_interpreter *python, uint64_t pc)
{
    return pc >= python->build.start && pc < python->build.end;
}

/* Whether the interpreter's loop is on the native stack. */
bool ebs_python_is_running(ebs_python_interpreter *python, const ebs_runtime_sample *sample);

/* `late_ns` is how long after the sample the reading was taken; 0 for one by the BPF program. */
ebs_read_outcome ebs_python_merge(ebs_python_interpreter *python, const ebs_runtime_sample *sample,
                                  const ebs_python_reading *reading, int64_t late_ns,
                                  GArray *stack);
