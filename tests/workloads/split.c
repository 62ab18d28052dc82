/* split [CPU_SECONDS] [THREADS]: each thread splits its time 50:30:20 among three functions. */
#include <pthread.h>

#include "workload.h"

enum {
    MOST_THREADS = 64,
    UNIT = 1000
};

static double seconds;

static DISTINCT void heavy(uint64_t units)
{
    SPIN(units * 5 * UNIT);
}

static DISTINCT void medium(uint64_t units)
{
    SPIN(units * 3 * UNIT);
}

static DISTINCT void light(uint64_t units)
{
    SPIN(units * 2 * UNIT);
}

static DISTINCT void *work(void *unused)
{
    unsigned seed = 1;
    while (thread_cpu_seconds() < seconds) {
        uint64_t units = 100 + (uint64_t)rand_r(&seed) % 400;
        heavy(units);
        medium(units);
        light(units);
    }
    return unused;
}

int main(int argc, char **argv)
{
    seconds = number_argument(argc, argv, 1, 1);
    int count = (int)number_argument(argc, argv, 2, 1);
    if (count < 1 || count > MOST_THREADS)
        return 2;
    pthread_t threads[MOST_THREADS];
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    work(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("{\"heavy\": 50, \"medium\": 30, \"light\": 20, \"cpu_s\": %f}\n",
           clock_seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
