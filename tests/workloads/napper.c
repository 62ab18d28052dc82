/* napper [ROUNDS]: works for 5 ms of CPU time in `work`, then sleeps four times as long as that
 * took in `nap`. Prints the wall time that it really spent in each. */
#include "workload.h"

static DISTINCT void work(void)
{
    BURN(0.005);
}

static DISTINCT void nap(double seconds)
{
    sleep_seconds(seconds);
}

int main(int argc, char **argv)
{
    double working = 0, napping = 0;
    for (int rounds = (int)number_argument(argc, argv, 1, 40); rounds > 0; rounds--) {
        double start = clock_seconds(CLOCK_MONOTONIC);
        work();
        double middle = clock_seconds(CLOCK_MONOTONIC);
        nap(4 * (middle - start));
        working += middle - start;
        napping += clock_seconds(CLOCK_MONOTONIC) - middle;
    }
    printf("{\"work_s\": %f, \"nap_s\": %f}\n", working, napping);
    return 0;
}
