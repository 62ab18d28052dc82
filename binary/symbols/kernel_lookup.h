/* Asks the kernel to name one address, in microseconds; listing /proc/kallsyms takes it some 50 ms.
 * The way there is a BPF program that is attached to nothing and only formats "%pS". */
#pragma once

#include "binary/symbols/symbols.h"

typedef struct ebs_kernel_lookup ebs_kernel_lookup;

/* NULL before Linux 5.13, or without CAP_BPF and CAP_PERFMON. */
ebs_kernel_lookup *ebs_kernel_lookup_new(void);
void ebs_kernel_lookup_free(ebs_kernel_lookup *lookup);

/* The name is not demangled. */
bool ebs_kernel_lookup_find(ebs_kernel_lookup *lookup, uint64_t address, ebs_symbol *symbol);
