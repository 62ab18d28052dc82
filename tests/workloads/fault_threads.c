/* fault_threads LIFE_SECONDS FAULTS...: starts a thread for each FAULTS. Each waits for half of its
 * life, takes that many page faults, and waits for the other half. Prints the TIDs, and the
 * process's page faults by getrusage. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "fault_pacer.h"

enum {
    MOST_THREADS = 16
};

typedef struct {
    pthread_t thread;
    double life_s, faults;
    int tid;
} job;

static void *work(void *data)
{
    job *own = data;
    char name[16];
    snprintf(name, sizeof name, "takes-%.0f", own->faults);
    prctl(PR_SET_NAME, name);
    own->tid = gettid();
    fault_pacer pacer = new_pacer();
    sleep_seconds(own->life_s / 2);
    take_faults(&pacer, own->faults * 1024, 0, 1.0 / 1024);
    sleep_seconds(own->life_s / 2);
    return NULL;
}

int main(int argc, char **argv)
{
    job jobs[MOST_THREADS];
    int count = argc - 2;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    for (int i = 0; i < count; i++) {
        jobs[i] = (job){.life_s = strtod(argv[1], NULL), .faults = strtod(argv[i + 2], NULL)};
        if (pthread_create(&jobs[i].thread, NULL, work, &jobs[i]) != 0)
            return 1;
    }
    printf("{\"tids\": [");
    for (int i = 0; i < count; i++) {
        pthread_join(jobs[i].thread, NULL);
        printf("%s%d", i ? ", " : "", jobs[i].tid);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("], \"faults\": %ld, \"switches\": %ld}\n", usage.ru_minflt + usage.ru_majflt,
           usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}
