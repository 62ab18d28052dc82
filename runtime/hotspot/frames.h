/* Unwinds and names the frames of a JVM's generated x86-64 code, from a sample's copy of the stack.
 */
#pragma once

#include "runtime/hotspot/sites.h"

/* The generated code of one JVM. */
typedef struct {
    uint64_t low; /* of the code cache; 0 until the JVM has made it */
    uint64_t high;
    ebs_jvm_methods *methods;
    ebs_jvm_sites *sites;
    uint64_t library_start; /* the code of libjvm.so */
    uint64_t library_end;
} ebs_jvm_code;

/* These are the `step` and `read` of runtime/language.h. */
bool ebs_jvm_step(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                  ebs_unwind_step *frame);
ebs_read_outcome ebs_jvm_read_frames(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                                     GArray *stack);
