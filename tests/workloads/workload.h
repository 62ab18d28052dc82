/* What the workloads share. Each prints its own truth, as JSON, on standard output. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its own name, code and frame. */
#if defined(__clang__)
#define DISTINCT __attribute__((noinline, used, disable_tail_calls))
#else
#define DISTINCT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define INLINED static inline __attribute__((always_inline))

INLINED double clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

INLINED double thread_cpu_seconds(void)
{
    return clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

/* A macro, so that the time is the caller's own even where inlined functions are frames. */
#define SPIN(iterations)                                                                           \
    for (uint64_t left = (iterations), mixed = 1; left; left--) {                                  \
        mixed = mixed * 6364136223846793005U + 1;                                                  \
        __asm__ volatile("" : "+r"(mixed));                                                        \
    }

/* Uses that much of the thread's CPU time, and at most about 0.1 ms more. */
#define BURN(seconds)                                                                              \
    for (double until = thread_cpu_seconds() + (seconds); thread_cpu_seconds() < until;)           \
    SPIN(50000)

INLINED void sleep_seconds(double seconds)
{
    struct timespec length = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&length, &length) != 0)
        ;
}

INLINED double number_argument(int argc, char **argv, int index, double otherwise)
{
    return index < argc ? strtod(argv[index], NULL) : otherwise;
}
