/* Names for the kernel of a perf.data recording, which may not be the one that runs here. */
#pragma once

#include "binary/elf/finder.h"
#include "binary/symbols/symbols.h"

typedef struct ebs_perf_kernel ebs_perf_kernel;

/* Borrows `parts`, of ebs_perf_mapping. `same_boot` says that the recording was made on this
 * machine, and as far as dates tell since it last started. */
ebs_perf_kernel *ebs_perf_kernel_new(const GPtrArray *parts, const char *release,
                                     ebs_finder *finder, bool same_boot);
void ebs_perf_kernel_free(ebs_perf_kernel *kernel);

/* Why the kernel's own functions have no names, with the remedy; NULL if they have. */
char *ebs_perf_kernel_why_unnamed(const ebs_perf_kernel *kernel);

/* They borrow `kernel`, and are for one thread. */
ebs_symbols *ebs_perf_kernel_symbols(ebs_perf_kernel *kernel);
