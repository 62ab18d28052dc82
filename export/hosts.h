/* For formats that know only one machine: each host's CPUs are numbered after those of the hosts
 * before it. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    size_t index;  /* in order of first sight */
    int first_cpu; /* the number that its CPU 0 gets */
    int cpu_count;
} ebs_host;

/* The host of each result. With several, a notice gives the numbering. */
ebs_host *ebs_number_hosts(const ebs_selection *selection, ebs_notices *notices);

/* Such formats also know a thread by its TID alone, so a TID that comes again gets a spare number.
 */
typedef struct ebs_tid_numbering ebs_tid_numbering;

ebs_tid_numbering *ebs_tid_numbering_new(void);
void ebs_tid_numbering_free(ebs_tid_numbering *numbers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_tid_numbering, ebs_tid_numbering_free)

/* The number of each of the result's threads. `host` is its host's index. */
int32_t *ebs_number_threads(ebs_tid_numbering *numbers, size_t host, const ebs_result *result);

/* The ID of the thread whose number stands for this thread's process. */
static inline uint32_t ebs_export_process(const ebs_result *result, uint32_t thread)
{
    uint32_t process = ebs_result_thread(result, thread)->process;
    return ebs_is_thread_id(process) ? process : thread;
}

/* A view's time on the kernel's clock of the result that started first. */
uint64_t ebs_export_clock_ns(const ebs_view *view, int64_t time_ns);
