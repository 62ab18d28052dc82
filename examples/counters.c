/* Two threads that each count in a variable of their own, and yet slow each other down.
 * docs/memory.md finds out why. -DPADDED builds the cure. */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef PADDED
#define ON_ITS_OWN_LINE alignas(64)
#else
#define ON_ITS_OWN_LINE
#endif

enum {
    ROUNDS = 30000000
};

static alignas(64) struct {
    atomic_long sent;
    ON_ITS_OWN_LINE atomic_long received;
} totals;

static void *receive(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        totals.received++;
    return unused;
}

int main(void)
{
    pthread_t receiver;
    pthread_create(&receiver, NULL, receive, NULL);
    for (int i = 0; i < ROUNDS; i++)
        totals.sent++;
    pthread_join(receiver, NULL);
    printf("%ld sent, %ld received\n", (long)totals.sent, (long)totals.received);
    return 0;
}
