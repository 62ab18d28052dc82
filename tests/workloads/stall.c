/* stall SECONDS [AT...]: the thread "server" takes a mutex for each request, a few hundred times a
 * second. At each time AT, the thread "janitor" keeps the server waiting for 200 ms. Two threads
 * called "pool" wait for work on a condition variable, and get some every 300 ms. Prints when, by
 * the wall clock, the server's longest wait began, and how long it was. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "../../include/ebs.h"
#include "workload.h"

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER,
                       queue_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static atomic_bool is_over, is_asking;
static double start_s, longest_s, longest_at_s;

static DISTINCT void look_up(void)
{
    double at_s = clock_seconds(CLOCK_REALTIME), asked_s = clock_seconds(CLOCK_MONOTONIC);
    is_asking = true;
    pthread_mutex_lock(&table_mutex);
    is_asking = false;
    double waited_s = clock_seconds(CLOCK_MONOTONIC) - asked_s;
    pthread_mutex_unlock(&table_mutex);
    if (waited_s > longest_s) {
        longest_s = waited_s;
        longest_at_s = at_s;
    }
}

static DISTINCT void answer(void)
{
    BURN(0.0005);
}

static DISTINCT void compact_table(void)
{
    pthread_mutex_lock(&table_mutex);
    /* On a busy machine the server may be slow to come. */
    while (!is_asking && !is_over)
        sleep_seconds(0.001);
    sleep_seconds(0.2);
    pthread_mutex_unlock(&table_mutex);
}

static void *clean_up(void *times)
{
    pthread_setname_np(pthread_self(), "janitor");
    for (char **at = times; *at; at++) {
        double left_s = start_s + strtod(*at, NULL) - clock_seconds(CLOCK_MONOTONIC);
        sleep_seconds(left_s > 0 ? left_s : 0);
        compact_table();
    }
    return NULL;
}

static void *await_work(void *unused)
{
    pthread_setname_np(pthread_self(), "pool");
    pthread_mutex_lock(&queue_mutex);
    while (!is_over)
        pthread_cond_wait(&has_work, &queue_mutex);
    pthread_mutex_unlock(&queue_mutex);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    start_s = clock_seconds(CLOCK_MONOTONIC);
    pthread_t others[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&others[i], NULL, i ? await_work : clean_up, argv + 2);
    pthread_setname_np(pthread_self(), "server");
    double end_s = start_s + strtod(argv[1], NULL), work_s = start_s;
    for (double now_s; (now_s = clock_seconds(CLOCK_MONOTONIC)) < end_s; sleep_seconds(0.002)) {
        ebs_region_begin("request");
        look_up();
        answer();
        ebs_region_end();
        if (now_s > work_s + 0.3) {
            work_s = now_s;
            pthread_cond_signal(&has_work);
        }
    }
    pthread_mutex_lock(&queue_mutex);
    is_over = true;
    pthread_cond_broadcast(&has_work);
    pthread_mutex_unlock(&queue_mutex);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
    printf("{\"longest_s\": %f, \"longest_at_s\": %f}\n", longest_s, longest_at_s);
    return 0;
}
