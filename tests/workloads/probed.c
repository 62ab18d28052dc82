/* Calls a function a known number of times, from threads and from processes that come and go.
 * Usage: probed CALLS [PAUSE_SECONDS [WORKERS [wait]]]
 * With "wait" it starts when a line comes on standard input. */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#include <pthread.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore,
    shop_refund_semaphore;

static long calls;
static double pause_s;

DISTINCT static void handle(long number)
{
    /* Two sites of one probe, which are reached only while the semaphore is raised. */
    if (shop_order_semaphore && number % 2)
        DTRACE_PROBE1(shop, order, number);
    else if (shop_order_semaphore)
        DTRACE_PROBE(shop, order);
    if (shop_refund_semaphore && number % 10 == 0)
        DTRACE_PROBE(shop, refund);
}

DISTINCT static void from_web(long number)
{
    handle(number);
}

DISTINCT static void from_phone(long number)
{
    handle(number);
}

DISTINCT static void *serve(void *unused)
{
    for (long number = 0; number < calls; number++) {
        (number % 5 ? from_web : from_phone)(number);
        if (pause_s > 0)
            sleep_seconds(pause_s);
    }
    return unused;
}

/* Like a server that forks for each client: it serves again after each child has ended. */
static void fork_workers(long workers)
{
    for (long i = 0; i < workers; i++) {
        pid_t child = fork();
        if (child > 0)
            waitpid(child, NULL, 0);
        serve(NULL);
        if (child == 0)
            _exit(0);
    }
}

int main(int argc, char **argv)
{
    calls = (long)number_argument(argc, argv, 1, 100);
    pause_s = number_argument(argc, argv, 2, 0);
    long workers = (long)number_argument(argc, argv, 3, 0);
    if (argc > 4)
        getchar();
    serve(NULL);
    for (long i = 0; i < workers; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, NULL);
        pthread_join(thread, NULL);
    }
    pid_t server = workers ? fork() : -1;
    if (server == 0) {
        fork_workers(workers);
        _exit(0);
    }
    wait(NULL);
    printf("{\"calls\": %ld, \"semaphore\": %d}\n", calls * (1 + 3 * workers),
           shop_order_semaphore);
    fflush(stdout);
    if (argc > 4) {
        while (getchar() != EOF)
            ;
        printf("{\"semaphore\": %d}\n", shop_order_semaphore);
    }
    return 0;
}
