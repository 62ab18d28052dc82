/* Reads Python's frames at the sample's own moment, with a BPF program on the sampled events. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/python/walk.h"

typedef struct ebs_python_sampler ebs_python_sampler;

/* NULL with errno set: EPERM without privilege, and others on a kernel before 5.8 or without BPF.
 */
ebs_python_sampler *ebs_python_sampler_new(void);
void ebs_python_sampler_free(ebs_python_sampler *sampler);

int ebs_python_sampler_program(const ebs_python_sampler *sampler);

/* From now on, that thread's samples have readings. NULL ends that. */
void ebs_python_sampler_follow(ebs_python_sampler *sampler, pid_t pid, pid_t tid,
                               const ebs_python_thread *thread);

/* The reading that was taken with a sample, or NULL. Samples must come in order of time. It is
 * valid until the next call, and has only `count` frames. */
const ebs_python_reading *ebs_python_sampler_take(ebs_python_sampler *sampler, pid_t tid,
                                                  int64_t time_ns);
