/* The records that say what was mapped where, in all the forms that perf.data has had. */
#pragma once

#include "engine/perfdata/recording.h"
#include "engine/recorder/machine.h"

typedef struct {
    ebs_mapping_report report; /* it owns the texts */
    int32_t pid;
    int32_t tid;
    bool in_kernel; /* its path is "[kernel]", or a module's such as "[ext4]" */
    /* In the kernel's image, the symbol whose address `report.file_offset` is, such as "_text".
     * In code that the kernel made, such as a BPF program, its one function. Otherwise NULL. */
    char *symbol;
} ebs_perf_mapping;

/* From a PERF_RECORD_MMAP, MMAP2 or KSYMBOL. NULL for any other record, and for one that is
 * damaged or about a virtual machine's guest. */
ebs_perf_mapping *ebs_perf_mapping_new(const ebs_perf_recording *recording,
                                       const struct perf_event_header *record);
void ebs_perf_mapping_free(ebs_perf_mapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_mapping, ebs_perf_mapping_free)

#define EBS_KERNEL_IMAGE "[kernel]"
