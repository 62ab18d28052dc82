/* late_game ALONE_SECONDS WAITING_SECONDS ROUNDS [ROUNDS_PER_FAULT]: takes page faults alone, then
 * beside two threads that wait, and then lets those play ping-pong, with a fault now and then. */
#include <pthread.h>
#include <sys/resource.h>

#include "fault_pacer.h"

enum {
    FAULT_RATE = 50000
};

static long rounds, rounds_per_fault;
static int pipes[2][2];

static DISTINCT void *play(void *own_pipe)
{
    int side = own_pipe == pipes[1];
    fault_pacer pacer = new_pacer();
    char ball;
    for (long round = 0; round < rounds; round++) {
        if (read(pipes[side][0], &ball, 1) != 1)
            exit(1);
        if (round % rounds_per_fault == 0)
            take_faults(&pacer, 1, 0, 1);
        if (write(pipes[!side][1], &ball, 1) != 1)
            exit(1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = (long)number_argument(argc, argv, 3, 10000);
    rounds_per_fault = (long)number_argument(argc, argv, 4, 100);
    if (pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0)
        return 1;
    fault_pacer pacer = new_pacer();
    take_faults(&pacer, FAULT_RATE, thread_cpu_seconds(), number_argument(argc, argv, 1, 0));
    pthread_t threads[2];
    for (int side = 0; side < 2; side++)
        pthread_create(&threads[side], NULL, play, pipes[side]);
    take_faults(&pacer, FAULT_RATE, thread_cpu_seconds(), number_argument(argc, argv, 2, 0));

    double start_s = clock_seconds(CLOCK_MONOTONIC),
           start_cpu_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    if (write(pipes[0][1], "", 1) != 1)
        return 1;
    for (int side = 0; side < 2; side++)
        pthread_join(threads[side], NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"wall_s\": %f, \"cpu_s\": %f, \"faults\": %ld, \"switches\": %ld}\n",
           clock_seconds(CLOCK_MONOTONIC) - start_s,
           clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_s, usage.ru_minflt + usage.ru_majflt,
           usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}
