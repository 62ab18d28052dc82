/* paced_faults [CPU_SECONDS] [RATE]: takes RATE page faults in each second of its CPU time. */
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum {
    PAGES = 64
};

int main(int argc, char **argv)
{
    double seconds = number_argument(argc, argv, 1, 1);
    double rate = number_argument(argc, argv, 2, 20000);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    long faults = (long)(seconds * rate);
    for (long i = 0; i < faults; i++) {
        if (i % PAGES == 0)
            madvise((char *)memory, PAGES * page, MADV_DONTNEED);
        memory[i % PAGES * page] = 1;
        while (i % 8 == 7 && thread_cpu_seconds() < (double)i / rate)
            SPIN(5000);
    }
    printf("{\"faults\": %ld, \"cpu_s\": %f}\n", faults, thread_cpu_seconds());
    return 0;
}
