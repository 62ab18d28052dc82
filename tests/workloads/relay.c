/* relay FAULTS: two lines of threads, in which each thread takes that many page faults, starts the
 * next and ends, until standard input closes. Prints "ready", and then each thread's TID. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum {
    LINES = 2
};

static size_t faults;
static atomic_bool stopping;
static sem_t stopped;

static void start_runner(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        exit(1);
    pthread_detach(thread);
}

static DISTINCT void touch(void)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < faults; i++) {
        *memory = 1;
        madvise((char *)memory, page, MADV_DONTNEED);
        SPIN(10000);
    }
    munmap((char *)memory, page);
}

static void *run(void *unused)
{
    touch();
    printf("%d\n", gettid());
    if (stopping)
        sem_post(&stopped);
    else
        start_runner(run);
    return unused;
}

int main(int argc, char **argv)
{
    faults = (size_t)number_argument(argc, argv, 1, 50);
    sem_init(&stopped, 0, 0);
    setvbuf(stdout, NULL, _IOFBF, 0);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    for (int i = 0; i < LINES; i++)
        start_runner(run);
    while (getchar() != EOF)
        ;
    stopping = 1;
    for (int i = 0; i < LINES; i++)
        sem_wait(&stopped);
    return 0;
}
