/* generated_code N: N times, maps a page of code at a new address, works a moment, and unmaps it.
 */
#include <sys/mman.h>

#include "workload.h"

static DISTINCT void between_mappings(void)
{
    SPIN(4000);
}

int main(int argc, char **argv)
{
    uint64_t count = (uint64_t)number_argument(argc, argv, 1, 1000);
    for (uint64_t i = 0; i < count; i++) {
        /* Scattered, so that each falls among the earlier ones. */
        uintptr_t wanted = (UINT64_C(1) << 34) + (i * 2654435761U % (1 << 20) << 16);
        void *page =
            mmap((void *)wanted, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        between_mappings();
        munmap(page, 4096);
    }
    printf("{\"cpu_s\": %.6f}\n", thread_cpu_seconds());
    return 0;
}
