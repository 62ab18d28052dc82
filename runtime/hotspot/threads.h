/* The names of a JVM's threads, which the kernel has only the first 15 bytes of. */
#pragma once

#include "runtime/hotspot/structs.h"

/* Visits nothing unless objects have the usual layout: compressed references and classes, and no
 * compact headers. */
void ebs_jvm_name_threads(const ebs_jvm *jvm, ebs_thread_name_visitor visit, void *context);
