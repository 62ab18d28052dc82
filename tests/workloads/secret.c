/* secret: keeps busy, until its input ends, with a secret all over its stack and in the places
 * where a caller's address might be looked for. Prints the secret in hexadecimal first. */
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "workload.h"

enum {
    WORDS = 512,
    DEPTH = 4
};

/* To a walk by frame pointers, the secret looks like a return address. */
static DISTINCT void spin_on_false_frame(const volatile uint64_t *frame)
{
    uint64_t left = 500000;
#if defined(__x86_64__)
    __asm__ volatile("xchg %1, %%rbp; 1: dec %0; jnz 1b; xchg %1, %%rbp" : "+c"(left), "+d"(frame));
#else
    __asm__ volatile("mov x9, x29; mov x29, %1; 1: subs %0, %0, 1; b.ne 1b; mov x29, x9"
                     : "+r"(left)
                     : "r"(frame)
                     : "x9", "cc");
#endif
}

static DISTINCT void hold(uint64_t secret, int depth) // NOLINT(misc-no-recursion)
{
    volatile uint64_t words[WORDS];
    for (int i = 0; i < WORDS; i++)
        words[i] = secret;
    if (depth) {
        hold(secret, depth - 1);
        return;
    }
    SPIN(500000);
    spin_on_false_frame(words);
}

int main(void)
{
    uint64_t secret;
    if (getrandom(&secret, sizeof secret, 0) != sizeof secret)
        return 1;
    secret = secret >> 18 | UINT64_C(1) << 46; /* could be an address */
    printf("\"%016llx\"\n", (unsigned long long)secret);
    fflush(stdout);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
        hold(secret, DEPTH);
    return 0;
}
