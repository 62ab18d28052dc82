/* Where each version of CPython keeps what ebs reads. */
#pragma once

#include "runtime/language.h"
#include "runtime/python/walk.h"

/* Offsets in bytes, on any 64-bit machine. */
typedef struct {
    ebs_python_frame_layout frame;
    uint32_t runtime_interpreters;
    uint32_t interpreter_next;
    uint32_t interpreter_threads;
    uint32_t thread_next;
    uint32_t thread_pthread;
    uint32_t code_name;
    uint32_t code_file;
    uint32_t code_first_line;
    uint32_t code_bytecode; /* 0 in 3.10, whose frames hold an index instead of a pointer */
    uint32_t ascii_characters;
    uint32_t other_characters; /* of a string that is not ASCII */
} ebs_python_layout;

/* One interpreter, as a process has mapped it. */
typedef struct {
    ebs_python_layout layout;
    uint64_t start; /* of its code */
    uint64_t end;
    uint64_t eval_start; /* of _PyEval_EvalFrameDefault */
    uint64_t eval_end;
    uint64_t runtime;   /* &_PyRuntime */
    uint64_t code_type; /* &PyCode_Type */
} ebs_python_build;

/* False if the file is no Python interpreter, or, with a notice, one that ebs cannot read. */
bool ebs_python_identify(const ebs_runtime_image *image, ebs_notices *notices,
                         ebs_python_build *build);
