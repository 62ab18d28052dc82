/* deadlock: the threads "forward" and "backward" take two mutexes in opposite orders, and
 * "bystander" waits for one of them. It prints "ready" as they are about to block, and then waits
 * in epoll_wait, which fails if anything stops the thread, until its input ends. */
#include <alloca.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t accounts_mutex = PTHREAD_MUTEX_INITIALIZER,
                       journal_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t first_taken;
static volatile size_t scratch_size = 300;

static DISTINCT void take_journal(void)
{
    /* This makes the function's rules depend on the frame pointer, which /proc does not give. */
    __asm__ volatile("" : : "r"(alloca(scratch_size)) : "memory");
    pthread_mutex_lock(&journal_mutex);
}

static DISTINCT void take_accounts(void)
{
    pthread_mutex_lock(&accounts_mutex);
}

static DISTINCT void *go_forward(void *unused)
{
    pthread_setname_np(pthread_self(), "forward");
    take_accounts();
    pthread_barrier_wait(&first_taken);
    take_journal();
    return unused;
}

static DISTINCT void *go_backward(void *unused)
{
    pthread_setname_np(pthread_self(), "backward");
    take_journal();
    pthread_barrier_wait(&first_taken);
    take_accounts();
    return unused;
}

static DISTINCT void *stand_by(void *unused)
{
    pthread_setname_np(pthread_self(), "bystander");
    pthread_barrier_wait(&first_taken);
    take_accounts();
    return unused;
}

int main(void)
{
    pthread_barrier_init(&first_taken, NULL, 4);
    pthread_t thread;
    pthread_create(&thread, NULL, go_forward, NULL);
    pthread_create(&thread, NULL, go_backward, NULL);
    pthread_create(&thread, NULL, stand_by, NULL);
    pthread_barrier_wait(&first_taken);
    puts("ready");
    fflush(stdout);
    int watcher = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(watcher, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    printf("{\"disturbed\": %s}\n", epoll_wait(watcher, &event, 1, -1) < 0 ? "true" : "false");
    return 0;
}
