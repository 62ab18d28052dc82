/* interrupted SECONDS STACK_KIB: spins on the clock under that much stack, and sums the gaps
 * between its readings. Those are the time that interrupts and other tasks took from it. */
#include "workload.h"

#define SHORTEST_GAP_S 1e-6

enum {
    FRAME_BYTES = 1024
};

static double length_s, taken_s;
static long gaps;

static DISTINCT void spin(void)
{
    double last_s = clock_seconds(CLOCK_MONOTONIC);
    for (double end_s = last_s + length_s; last_s < end_s;) {
        double now_s = clock_seconds(CLOCK_MONOTONIC);
        if (now_s - last_s >= SHORTEST_GAP_S) {
            taken_s += now_s - last_s;
            gaps++;
        }
        last_s = now_s;
    }
}

/* The kernel's copy would stop at a page that was never written. */
static DISTINCT void descend(int frames)
{
    volatile char filler[FRAME_BYTES];
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = 0;
    if (frames > 1)
        descend(frames - 1);
    else
        spin();
}

int main(int argc, char **argv)
{
    length_s = number_argument(argc, argv, 1, 1);
    descend((int)number_argument(argc, argv, 2, 1));
    printf("{\"taken_pct\": %f, \"gaps\": %ld}\n", 100 * taken_s / length_s, gaps);
    return 0;
}
