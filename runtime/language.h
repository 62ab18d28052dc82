/* What each language runtime's folder implements. To add one, define an ebs_language and list it in
 * runtime/runtime.c. */
#pragma once

#include "base/notices.h"
#include "binary/unwind/abi.h"
#include "runtime/memory.h"
#include "runtime/names.h"

/* What all languages use. It lives as long as the run. */
typedef struct {
    ebs_memory *memory;
    ebs_runtime_names *names;
    ebs_notices *notices;
    bool interpreter_frames; /* keep an interpreter's own C frames */
} ebs_language_context;

/* The file that holds a runtime, as a process has mapped it. */
typedef struct {
    const char *path;
    const ebs_elf *elf;
    uint64_t start; /* of its code */
    uint64_t end;
    uint64_t bias;
} ebs_runtime_image;

/* One sample. Its frames are there once it has been unwound. */
typedef struct {
    pid_t pid;
    pid_t tid;
    int64_t time_ns; /* on CLOCK_MONOTONIC */
    ebs_registers registers;
    const uint8_t *stack; /* the copy */
    size_t stack_size;
    uint64_t stack_start;
    const ebs_unwound_frame *native; /* the leaf first */
    size_t depth;
    bool whole;
} ebs_runtime_sample;

/* A frame of the stack that is recorded: just one of the two is set. */
typedef struct {
    const ebs_unwound_frame *native;
    const ebs_runtime_frame *language;
} ebs_mixed_frame;

typedef enum {
    EBS_READ_NOTHING, /* none of the language's code is on the stack */
    EBS_READ_IN_TIME, /* its frames are those of the sample's own moment */
    EBS_READ_LATE,    /* they were read a moment after it, and fit the native stack */
    EBS_READ_IN_PART, /* some did not check out */
    EBS_READ_FAILED,  /* none did, and the native frames stay as they are */
    EBS_READ_OUTCOMES,
} ebs_read_outcome;

/* The TID is from the process's memory, so it may be any number. */
typedef void (*ebs_thread_name_visitor)(void *context, pid_t tid, const char *name);

/* `shared` is the language's own state for the run, and `process` for one process. */
typedef struct {
    const char *name;
    /* Whether a file of this name may hold the runtime. It is asked about every mapped file. */
    bool (*is_named)(const char *file_name);

    void *(*begin)(const ebs_language_context *context);
    void (*end)(void *shared);

    /* NULL if the file is not the runtime, or, with a notice, is a version that is not known. */
    void *(*open)(void *shared, const ebs_runtime_image *image);
    void *(*fork)(void *process);
    void (*close)(void *process);

    /* Unwinds one frame of generated code, or returns false and leaves it to frame pointers. */
    bool (*step)(void *process, const ebs_runtime_sample *sample, ebs_unwind_step *step);
    /* Appends the ebs_mixed_frame of the whole stack, the leaf first. */
    ebs_read_outcome (*read)(void *process, const ebs_runtime_sample *sample, GArray *stack);

    /* How soon after a sample `read` should be called, for now. */
    int64_t (*patience_ns)(void *shared, int64_t now_ns);

    /* The rest may be NULL. */

    /* A BPF program that should run at each sample, or -1. */
    int (*bpf_program)(void *shared);
    /* Visits the threads that have a longer name in the language than in the kernel. */
    void (*name_threads)(void *process, ebs_thread_name_visitor visit, void *context);
} ebs_language;

static inline void ebs_add_mixed_frame(GArray *stack, const ebs_unwound_frame *native,
                                       const ebs_runtime_frame *language)
{
    g_array_append_val(stack, ((ebs_mixed_frame){native, language}));
}

/* A word of the stack that the sample copied; 0 if it is outside the copy. */
static inline uint64_t ebs_copied_word(const ebs_runtime_sample *sample, uint64_t address)
{
    uint64_t offset = address - sample->stack_start, word = 0;
    if (offset < sample->stack_size && sample->stack_size - offset >= sizeof word)
        memcpy(&word, sample->stack + offset, sizeof word);
    return word;
}
