/* relay FAULTS: two lines of threads, in which each thread takes that many page faults, starts the
 * next and ends. Prints "ready". Once standard input has closed, 300 more threads run, and each
 * prints its TID. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum {
    LINES = 2,
    LAST_THREADS = 300
};

static size_t faults;
static atomic_bool closed;
static atomic_int listed;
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
    int number = closed ? ++listed : 0;
    touch();
    if (number && number <= LAST_THREADS)
        printf("%d\n", gettid());
    if (number >= LAST_THREADS)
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
    closed = 1;
    for (int i = 0; i < LINES; i++)
        sem_wait(&stopped);
    return 0;
}
