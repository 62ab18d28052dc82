/* fault_phases THREADS RATE SECONDS [RATE SECONDS]...: each thread goes through the phases, taking
 * RATE page faults in each second of its CPU time. The last thread is born only when the first has
 * done half of its first phase. Prints when each thread ended each phase. */
#include <pthread.h>
#include <unistd.h>

#include "fault_pacer.h"

enum {
    MOST_THREADS = 8,
    MOST_PHASES = 8
};

typedef struct {
    pthread_t thread;
    pid_t tid;
    fault_pacer pacer;
    double ends[MOST_PHASES]; /* seconds since the program's start */
} worker;

static worker workers[MOST_THREADS];
static int thread_count, phase_count;
static double rates[MOST_PHASES], lengths[MOST_PHASES], started;

static void *work(void *argument)
{
    worker *self = argument;
    self->tid = gettid();
    self->pacer = new_pacer();
    for (int phase = 0; phase < phase_count; phase++) {
        take_faults(&self->pacer, rates[phase], thread_cpu_seconds(), lengths[phase] / 2);
        if (self == workers && phase == 0 && thread_count > 1)
            pthread_create(&workers[thread_count - 1].thread, NULL, work,
                           &workers[thread_count - 1]);
        take_faults(&self->pacer, rates[phase], thread_cpu_seconds(), lengths[phase] / 2);
        self->ends[phase] = clock_seconds(CLOCK_MONOTONIC) - started;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    started = clock_seconds(CLOCK_MONOTONIC);
    thread_count = (int)number_argument(argc, argv, 1, 1);
    phase_count = (argc - 2) / 2;
    if (thread_count < 1 || thread_count > MOST_THREADS || phase_count < 1 ||
        phase_count > MOST_PHASES)
        return 2;
    for (int phase = 0; phase < phase_count; phase++) {
        rates[phase] = number_argument(argc, argv, 2 + 2 * phase, 0);
        lengths[phase] = number_argument(argc, argv, 3 + 2 * phase, 0);
    }
    for (int i = 1; i < thread_count - 1; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    work(workers);
    for (int i = 0; i < thread_count; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        printf("%s{\"tid\": %d, \"faults\": %ld, \"ends\": [", i ? ", " : "[", workers[i].tid,
               workers[i].pacer.faults);
        for (int phase = 0; phase < phase_count; phase++)
            printf("%s%f", phase ? ", " : "", workers[i].ends[phase]);
        printf("]}");
    }
    puts("]");
    return 0;
}
