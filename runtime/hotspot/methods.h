/* From a JVM's Method and a place in its bytecode to a function and a line. */
#pragma once

#include "runtime/hotspot/structs.h"

/* The methods of one JVM that have been read. Its size has a cap. */
typedef struct ebs_jvm_methods ebs_jvm_methods;

ebs_jvm_methods *ebs_jvm_methods_new(const ebs_jvm *jvm);
void ebs_jvm_methods_free(ebs_jvm_methods *methods);

/* For compiled code, which gives an index into the bytecode; -1 is the method's entry. NULL if
 * there is no method at `address`. */
const ebs_runtime_frame *ebs_jvm_frame_at_index(ebs_jvm_methods *methods, uint64_t address,
                                                int64_t index, int64_t time_ns);

/* For the interpreter, which gives a pointer into it. NULL too if that is not this method's. */
const ebs_runtime_frame *ebs_jvm_frame_at_pointer(ebs_jvm_methods *methods, uint64_t address,
                                                  uint64_t pointer, int64_t time_ns);
