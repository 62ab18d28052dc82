/* sharing WAY [SECONDS]: two threads, each on a CPU of its own, use memory in one of these ways.
 *
 *   global, heap, plain   a counter each, in one cache line; plain ones are not atomic
 *   processes             the same, from two processes in shared memory
 *   padded                a counter each, in two lines
 *   same                  one counter
 *   table                 a table that they only read
 *   once                  one counter: first one thread, then the other
 *   one-cpu               as global, but they take turns on one CPU
 *   array                 one thread reads all over a large array */
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum {
    ROUND = 20000,
    LARGE = 1 << 24
};

typedef struct {
    alignas(64) long left;
    long right;
    alignas(64) long far;
} pair;

static pair counters;
static volatile long table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
static long large[LARGE];
static double until;
static cpu_set_t allowed;

static bool is_running(void)
{
    return clock_seconds(CLOCK_MONOTONIC) < until;
}

static DISTINCT void count_atomically(long *counter)
{
    while (is_running())
        for (int i = 0; i < ROUND; i++)
            __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
}

static DISTINCT void count_plainly(long *counter)
{
    while (is_running())
        for (int i = 0; i < ROUND; i++)
            ++*(volatile long *)counter;
}

static DISTINCT void read_table(long *sum)
{
    while (is_running())
        for (int i = 0; i < ROUND; i++)
            (void)table[0], (void)table[1], (void)table[2], (void)table[3], (void)table[4],
                (void)table[5], (void)table[6], (void)table[7];
    *sum = table[0];
}

static DISTINCT void read_large(long *sum)
{
    uint64_t own = 1;
    while (is_running())
        for (int i = 0; i < ROUND; i++)
            own = (own + (uint64_t)large[own >> 40]) * 6364136223846793005U + 1;
    *sum = (long)own;
}

typedef struct {
    void (*work)(long *counter);
    long *counter;
    int cpu_index;
} job;

static void *run(void *argument)
{
    const job *own = argument;
    int cpu = -1;
    for (int seen = 0; seen <= own->cpu_index && cpu < CPU_SETSIZE;)
        seen += CPU_ISSET(++cpu, &allowed) != 0;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    own->work(own->counter);
    return NULL;
}

int main(int argc, char **argv)
{
#define IS(way) (argc > 1 && strcmp(argv[1], way) == 0)
    double seconds = number_argument(argc, argv, 2, 0.5);
    sched_getaffinity(0, sizeof allowed, &allowed);
    pair *place = &counters;
    if (IS("heap"))
        place = memset(aligned_alloc(alignof(pair), sizeof(pair)), 0, sizeof(pair));
    if (IS("processes"))
        place = mmap(NULL, sizeof(pair), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    job first = {IS("table")   ? read_table
                 : IS("plain") ? count_plainly
                               : count_atomically,
                 &place->left, 0};
    job second = {first.work, &place->right, !IS("one-cpu")};
    if (IS("padded") || IS("same") || IS("once"))
        second.counter = IS("padded") ? &place->far : &place->left;
    if (IS("array"))
        memset(large, 1, sizeof large);
    printf("{\"line\": \"%p\", \"large\": %zu}\n", (void *)place, sizeof large);
    fflush(stdout);

    until = clock_seconds(CLOCK_MONOTONIC) + seconds;
    if (IS("array")) {
        read_large(&place->left);
    } else if (IS("processes")) {
        run(fork() ? &first : &second);
        wait(NULL);
    } else {
        if (IS("once")) {
            run(&first);
            until += seconds;
        }
        pthread_t other;
        pthread_create(&other, NULL, run, &second);
        if (!IS("once"))
            run(&first);
        pthread_join(other, NULL);
    }
    return 0;
}
