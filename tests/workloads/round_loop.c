/* round_loop [CPU_SECONDS]: a loop that takes exactly 1 ms by the clock, 70% of it in `first` and
 * 30% in `second`. A sampler in step with it would see only one of them. */
#include "workload.h"

static double phase(void)
{
    double turns = clock_seconds(CLOCK_MONOTONIC) * 1000;
    return turns - (double)(long)turns;
}

static DISTINCT void first(void)
{
    while (phase() < 0.7)
        SPIN(200);
}

static DISTINCT void second(void)
{
    while (phase() >= 0.7)
        SPIN(200);
}

int main(int argc, char **argv)
{
    double seconds = number_argument(argc, argv, 1, 1);
    while (thread_cpu_seconds() < seconds) {
        first();
        second();
    }
    puts("{\"first\": 70, \"second\": 30}");
    return 0;
}
