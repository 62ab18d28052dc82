/* storm MODE NUMBER: hard cases for the collector, all of which take page faults in known numbers.
 *   processes N  N short processes, a few at a time; each hundredth calls exec
 *   threads N    N threads that are all alive at once
 *   churn N      N chains, in which each thread starts the next after a millisecond, and ends
 *   steady N     N faults each millisecond or so
 * It prints "ready" once it is under way, and goes on until its input ends. Live threads take their
 * faults only then. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum {
    FAULTS_EACH = 4,
    AT_ONCE = 4,
    EXEC_ONE_IN = 100,
    STACK_SIZE = 256 * 1024
};

static atomic_long faults, started;
static atomic_bool counting = 1, over;
static sem_t go, done;
static pthread_attr_t detached;

static void require(int condition, const char *what)
{
    if (condition)
        return;
    perror(what);
    _exit(1);
}

static DISTINCT void take_faults(long count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int counts = counting;
    volatile char *memory =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    for (long i = 0; i < count; i++) {
        *memory = 1;
        madvise((char *)memory, page, MADV_DONTNEED);
    }
    munmap((char *)memory, page);
    faults += counts ? count : 0;
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* The faults of a churn are counted from the first byte of input on. */
static int input_goes_on(int wait_ms)
{
    char byte;
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait_ms) != 1)
        return 1;
    if (read(STDIN_FILENO, &byte, 1) != 1)
        return 0;
    counting = 1;
    return 1;
}

static void start_thread(void *(*work)(void *))
{
    pthread_t thread;
    started++;
    require(pthread_create(&thread, &detached, work, NULL) == 0, "pthread_create");
}

static void *wait_then_fault(void *unused)
{
    require(sem_wait(&go) == 0, "sem_wait");
    take_faults(FAULTS_EACH);
    sem_post(&done);
    return unused;
}

static void *fault_then_hand_on(void *unused)
{
    take_faults(FAULTS_EACH);
    sleep_seconds(0.001);
    if (over)
        sem_post(&done);
    else
        start_thread(fault_then_hand_on);
    return unused;
}

static void run_threads(long count, void *(*work)(void *))
{
    for (long i = 0; i < count; i++)
        start_thread(work);
    say_ready();
    while (input_goes_on(-1))
        ;
    over = 1;
    for (long i = 0; i < count; i++) {
        sem_post(&go);
        require(sem_wait(&done) == 0, "sem_wait");
    }
}

static void run_processes(long count)
{
    say_ready();
    for (long i = 0; i < count + AT_ONCE; i++) {
        int status = 0;
        require(i < AT_ONCE || (wait(&status) > 0 && status == 0), "wait");
        if (i >= count)
            continue;
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            take_faults(FAULTS_EACH);
            _exit(i % EXEC_ONE_IN ? 0 : execlp("true", "true", NULL));
        }
        started++;
        faults += FAULTS_EACH;
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long number = (long)number_argument(argc, argv, 2, 1);
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, STACK_SIZE);
    if (strcmp(mode, "processes") == 0) {
        run_processes(number);
    } else if (strcmp(mode, "threads") == 0) {
        run_threads(number, wait_then_fault);
    } else if (strcmp(mode, "churn") == 0) {
        counting = 0;
        run_threads(number, fault_then_hand_on);
    } else if (strcmp(mode, "steady") == 0) {
        say_ready();
        do
            take_faults(number);
        while (input_goes_on(1));
    } else {
        return 2;
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    printf("{\"faults\": %ld, \"started\": %ld, \"open_files\": %ld}\n", (long)faults,
           (long)started, (long)files.rlim_cur);
    return 0;
}
