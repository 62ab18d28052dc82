/* Takes page faults at a steady rate of the calling thread's CPU time. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum {
    PACER_PAGES = 64
};

typedef struct {
    volatile char *memory;
    long faults;
} fault_pacer;

INLINED fault_pacer new_pacer(void)
{
    char *memory = mmap(NULL, PACER_PAGES * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    return (fault_pacer){.memory = memory};
}

/* The `seconds` count from `start` on the thread's CPU clock. */
static DISTINCT void take_faults(fault_pacer *pacer, double rate, double start, double seconds)
{
    size_t page = (size_t)getpagesize();
    for (long i = 0; i < (long)(rate * seconds); i++, pacer->faults++) {
        if (pacer->faults % PACER_PAGES == 0)
            madvise((char *)pacer->memory, PACER_PAGES * page, MADV_DONTNEED);
        pacer->memory[pacer->faults % PACER_PAGES * page] = 1;
        while (i % 8 == 7 && thread_cpu_seconds() - start < (double)i / rate)
            SPIN(2000);
    }
}
