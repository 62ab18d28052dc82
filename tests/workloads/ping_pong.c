/* ping_pong [ROUNDS] [CPU_SECONDS]: the threads "ping" and "pong" pass a byte back and forth
 * through two pipes, and use that much CPU time for each pass. */
#include <pthread.h>

#include "thread_truth.h"

static long rounds;
static double work_s;
static int pipes[2][2];
static thread_truth truths[2];

static DISTINCT void *play(void *result)
{
    long side = (thread_truth *)result - truths;
    prctl(PR_SET_NAME, side ? "pong" : "ping");
    char ball = 0;
    for (long round = 0; round < rounds; round++) {
        if (read(pipes[side][0], &ball, 1) != 1)
            exit(1);
        if (work_s > 0)
            BURN(work_s);
        if (write(pipes[!side][1], &ball, 1) != 1)
            exit(1);
    }
    truths[side] = own_truth();
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = (long)number_argument(argc, argv, 1, 10000);
    work_s = number_argument(argc, argv, 2, 0);
    if (pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0 || write(pipes[0][1], "", 1) != 1)
        return 1;
    double start_s = clock_seconds(CLOCK_MONOTONIC);
    pthread_t threads[2];
    for (int side = 0; side < 2; side++)
        pthread_create(&threads[side], NULL, play, &truths[side]);
    for (int side = 0; side < 2; side++)
        pthread_join(threads[side], NULL);
    printf("{\"wall_s\": %f, ", clock_seconds(CLOCK_MONOTONIC) - start_s);
    print_truth("\"ping\": ", &truths[0], ", ");
    print_truth("\"pong\": ", &truths[1], "}\n");
    return 0;
}
