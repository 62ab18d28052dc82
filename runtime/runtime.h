/* Puts the frames of Python and Java among the native ones, by reading the runtime's own structures
 * from outside. The process is never stopped or written to. */
#pragma once

#include "runtime/language.h"

/* All the runtimes of a run. Until a process maps one, this costs nothing. */
typedef struct ebs_runtimes ebs_runtimes;

/* Borrows `notices`. */
ebs_runtimes *ebs_runtimes_new(ebs_memory_reader reader, bool interpreter_frames,
                               ebs_notices *notices);
void ebs_runtimes_free(ebs_runtimes *runtimes);

/* When the rings should next be read, at the latest: a process changes or frees what its samples
 * point to. INT64_MAX if none has a runtime. */
int64_t ebs_runtimes_next_read_ns(const ebs_runtimes *runtimes, int64_t now_ns);

/* A BPF program for the sampled events, or -1. It may appear in mid-run, and then stays. */
int ebs_runtimes_bpf_program(const ebs_runtimes *runtimes);

typedef void (*ebs_runtime_name_visitor)(void *context, pid_t pid, pid_t tid, const char *name);

/* Gives the names of threads in the processes where some may have changed. */
void ebs_runtimes_name_threads(ebs_runtimes *runtimes, ebs_runtime_name_visitor visit,
                               void *context);

/* Says how many samples were read late, or not at all. */
void ebs_runtimes_add_notices(const ebs_runtimes *runtimes);

/* The runtime in one process. */
typedef struct ebs_runtime ebs_runtime;

/* Whether ebs_runtime_open should be tried on a file. */
bool ebs_runtime_may_be_in(const char *path);

/* NULL if the file holds no runtime that ebs can read. */
ebs_runtime *ebs_runtime_open(ebs_runtimes *runtimes, pid_t pid, const ebs_runtime_image *image);
ebs_runtime *ebs_runtime_fork(const ebs_runtime *parent, pid_t pid); /* may be NULL too */
void ebs_runtime_free(ebs_runtime *runtime);

/* Call this before unwinding: it lets `input` get through generated code. `sp` is for a thread that
 * was found blocked, whose other registers are not known; else 0. */
void ebs_runtime_begin_sample(ebs_runtime *runtime, pid_t tid, int64_t time_ns,
                              ebs_unwind_input *input, uint64_t sp);

/* And this after. Returns an array of ebs_mixed_frame, the leaf first, which is valid until the
 * next sample; or NULL if the native frames stay as they are. */
const GArray *ebs_runtime_mix(ebs_runtime *runtime, const ebs_unwound_frame *frames,
                              const ebs_unwind_outcome *outcome);

/* One of its threads has a new name in the kernel, and so may have a longer one in the runtime. */
void ebs_runtime_note_renaming(ebs_runtime *runtime);
