/* two_locks [ROUNDS]: the thread "holder" keeps one mutex for 10 ms at a time, and another for
 * 0.2 ms. The thread "waiter" asks for each while it is held, and times its own waits. */
#include <pthread.h>

#include "workload.h"

static pthread_mutex_t slow_mutex = PTHREAD_MUTEX_INITIALIZER,
                       quick_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;
static int rounds;
static double slow_wait_s, quick_wait_s;

INLINED void hold(pthread_mutex_t *mutex, double seconds)
{
    pthread_mutex_lock(mutex);
    pthread_barrier_wait(&turn);
    sleep_seconds(seconds);
    pthread_mutex_unlock(mutex);
    pthread_barrier_wait(&turn);
}

INLINED double ask_for(pthread_mutex_t *mutex)
{
    pthread_barrier_wait(&turn);
    double start = clock_seconds(CLOCK_MONOTONIC);
    pthread_mutex_lock(mutex);
    double waited = clock_seconds(CLOCK_MONOTONIC) - start;
    pthread_mutex_unlock(mutex);
    pthread_barrier_wait(&turn);
    return waited;
}

static DISTINCT void hold_for_long(void)
{
    hold(&slow_mutex, 0.01);
}

static DISTINCT void hold_briefly(void)
{
    hold(&quick_mutex, 0.0002);
}

static DISTINCT void *need_both(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    for (int round = 0; round < rounds; round++) {
        slow_wait_s += ask_for(&slow_mutex);
        quick_wait_s += ask_for(&quick_mutex);
    }
    return unused;
}

int main(int argc, char **argv)
{
    rounds = (int)number_argument(argc, argv, 1, 50);
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t waiter;
    pthread_create(&waiter, NULL, need_both, NULL);
    pthread_setname_np(pthread_self(), "holder");
    for (int round = 0; round < rounds; round++) {
        hold_for_long();
        hold_briefly();
    }
    pthread_join(waiter, NULL);
    printf("{\"slow_wait_s\": %.6f, \"quick_wait_s\": %.6f, \"slow_mutex\": %zu}\n", slow_wait_s,
           quick_wait_s, (size_t)&slow_mutex);
    return 0;
}
