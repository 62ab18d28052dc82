/* What the kernel's own accounts say about the calling thread. */
#pragma once

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload.h"

typedef struct {
    int tid;
    double cpu_s;
    long voluntary;
    long involuntary;
} thread_truth;

INLINED thread_truth own_truth(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (thread_truth){gettid(), thread_cpu_seconds(), usage.ru_nvcsw, usage.ru_nivcsw};
}

INLINED void print_truth(const char *before, const thread_truth *truth, const char *after)
{
    printf("%s{\"tid\": %d, \"cpu_s\": %f, \"voluntary\": %ld, \"involuntary\": %ld}%s", before,
           truth->tid, truth->cpu_s, truth->voluntary, truth->involuntary, after);
}
