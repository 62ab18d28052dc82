/* critical PREPARE_S COMPUTE_S BUSY_S [spin|worker-exits|main-leaves]: in each of ten rounds the
 * first thread prepares, waits while a worker computes, and sleeps. A third thread, which nobody
 * waits for, burns up to BUSY_S and is killed by the exit. `queued_s` is the time for which the
 * first two waited for a CPU. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "workload.h"

enum {
    ROUNDS = 10
};
#define NAP_S 0.005

static double prepare_s, compute_s, busy_s, started_s, worker_queued_s;
static const char *mode;
static sem_t asked, answered;
static atomic_int finished;

static DISTINCT void prepare(void)
{
    BURN(prepare_s / ROUNDS);
}

static DISTINCT void compute(void)
{
    BURN(compute_s / ROUNDS);
}

static DISTINCT void nap(void)
{
    sleep_seconds(NAP_S);
}

static DISTINCT void spin_wait(int rounds)
{
    while (finished < rounds)
        ;
}

static DISTINCT void *busy(void *unused)
{
    pthread_setname_np(pthread_self(), "busy");
    BURN(busy_s);
    return unused;
}

static double queued_seconds(void)
{
    double queued_ns = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fscanf(file, "%*f %lf", &queued_ns) != 1) /* NOLINT(cert-err34-c) */
        queued_ns = 0;
    if (file)
        fclose(file);
    return queued_ns / 1e9;
}

static void print_truth(void)
{
    printf("{\"elapsed_s\": %.6f, \"queued_s\": %.6f}\n",
           clock_seconds(CLOCK_MONOTONIC) - started_s, worker_queued_s + queued_seconds());
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    bool alone = !strcmp(mode, "worker-exits") || !strcmp(mode, "main-leaves");
    for (int round = 0; round < ROUNDS; round++) {
        if (!alone)
            sem_wait(&asked);
        compute();
        worker_queued_s = alone ? 0 : queued_seconds();
        finished++;
        if (!alone)
            sem_post(&answered);
    }
    if (alone) {
        print_truth();
        exit(0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    started_s = clock_seconds(CLOCK_MONOTONIC);
    prepare_s = number_argument(argc, argv, 1, 0.1);
    compute_s = number_argument(argc, argv, 2, 0.3);
    busy_s = number_argument(argc, argv, 3, 100);
    mode = argc > 4 ? argv[4] : "";
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, busy, NULL);
    pthread_create(&thread, NULL, work, NULL);
    if (!strcmp(mode, "main-leaves"))
        pthread_exit(NULL);
    for (int round = 0; round < ROUNDS; round++) {
        prepare();
        sem_post(&asked);
        if (!strcmp(mode, "spin"))
            spin_wait(round + 1);
        sem_wait(&answered);
        nap();
    }
    print_truth();
    return 0;
}
