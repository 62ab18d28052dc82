/* short_threads COUNT [NAME…]: starts that many threads, a few at a time. Each takes the next name,
 * or else "t" and its number, and ends. Prints their TIDs. */
#include <pthread.h>

#include "thread_truth.h"

enum {
    AT_ONCE = 4
};

typedef struct {
    pthread_t thread;
    char name[16];
    int tid;
} job;

static void *work(void *data)
{
    job *own = data;
    prctl(PR_SET_NAME, own->name);
    own->tid = gettid();
    return NULL;
}

int main(int argc, char **argv)
{
    int count = (int)number_argument(argc, argv, 1, 1);
    job jobs[AT_ONCE];
    printf("[");
    for (int i = 0; i < count + AT_ONCE; i++) {
        job *own = &jobs[i % AT_ONCE];
        if (i >= AT_ONCE) {
            pthread_join(own->thread, NULL);
            printf("%s%d", i > AT_ONCE ? ", " : "", own->tid);
        }
        if (i >= count)
            continue;
        if (i + 2 < argc)
            snprintf(own->name, sizeof own->name, "%s", argv[i + 2]);
        else
            snprintf(own->name, sizeof own->name, "t%d", i);
        if (pthread_create(&own->thread, NULL, work, own) != 0)
            return 1;
    }
    puts("]");
    return 0;
}
