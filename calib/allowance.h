/* A token bucket: tells an event that is rare, though it may come in bursts, from a flood. It goes
 * by elapsed time, since the few hits of an idle server are many for each second of its CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the first three; the rest starts at zero. */
typedef struct {
    double burst;
    double per_second;
    int64_t time_ns;

    uint64_t count;
    double used; /* of the burst */
} ebs_allowance;

/* Takes the running total of hits. */
bool ebs_allowance_covers(ebs_allowance *allowance, uint64_t count, int64_t time_ns);
