/* duty [SECONDS] [PERCENT]: the thread "worker" runs for that share of every 10 ms. Beside its
 * truth, it prints the time of day and its own CPU clock after each burst. */
#include <pthread.h>

#include "thread_truth.h"

#define PERIOD_S 0.01

static int periods;
static double share;
static double (*clocks)[2];
static thread_truth truth;

static DISTINCT void *work(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    double start_s = clock_seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < periods; i++) {
        while (thread_cpu_seconds() < (i + 1) * PERIOD_S * share)
            SPIN(5000);
        clocks[i][0] = clock_seconds(CLOCK_REALTIME);
        clocks[i][1] = thread_cpu_seconds();
        double rest_s = start_s + (i + 1) * PERIOD_S - clock_seconds(CLOCK_MONOTONIC);
        if (rest_s > 0)
            sleep_seconds(rest_s);
    }
    truth = own_truth();
    return unused;
}

int main(int argc, char **argv)
{
    periods = (int)(number_argument(argc, argv, 1, 1) / PERIOD_S);
    share = number_argument(argc, argv, 2, 18.3) / 100;
    clocks = calloc(periods, sizeof *clocks);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    print_truth("{\"thread\": ", &truth, ", \"clocks\": [");
    for (int i = 0; i < periods; i++)
        printf("%s[%f, %f]", i ? ", " : "", clocks[i][0], clocks[i][1]);
    puts("]}");
    return 0;
}
