/* retire [MILLIONS] [LEGS]: retires that many million instructions in one loop, in equal legs,
 * each on the next CPU that the thread may use. */
#include <sched.h>

#include "workload.h"

/* Two instructions a round. */
static DISTINCT void count_down(uint64_t rounds)
{
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
}

static int move_on(int cpu, const cpu_set_t *allowed)
{
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, allowed));
    cpu_set_t next;
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    sched_setaffinity(0, sizeof next, &next);
    return cpu;
}

int main(int argc, char **argv)
{
    uint64_t instructions = (uint64_t)(number_argument(argc, argv, 1, 100) * 1e6);
    uint64_t legs = (uint64_t)number_argument(argc, argv, 2, 1);
    cpu_set_t allowed;
    if (legs < 1 || instructions < 2 * legs || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 2;
    uint64_t rounds = instructions / 2 / legs;
    int cpu = -1;
    for (uint64_t leg = 0; leg < legs; leg++) {
        if (legs > 1)
            cpu = move_on(cpu, &allowed);
        count_down(rounds);
    }
    printf("{\"instructions\": %ju, \"cpu_s\": %f}\n", (uintmax_t)(2 * rounds * legs),
           thread_cpu_seconds());
    return 0;
}
