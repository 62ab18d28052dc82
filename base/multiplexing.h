/* When events outnumber the PMU's counters they take turns, and their counts are scaled up. */
#pragma once

#include <stdint.h>

/* The share of `possible_ns` for which an event had a counter: exactly 1 if it never waited. */
static inline double ebs_running_fraction(uint64_t running_ns, uint64_t possible_ns)
{
    /* An event and the clock that it is compared with do not start at quite the same moment. */
    const double never_waited = 0.99;
    double fraction = possible_ns ? (double)running_ns / (double)possible_ns : 1;
    return fraction > never_waited ? 1 : fraction;
}

/* What the event would have counted with a counter all the time. At a fraction of 0 nothing is
 * known, which the caller must say. */
static inline uint64_t ebs_scale_count(uint64_t count, double fraction)
{
    return fraction > 0 && fraction < 1 ? (uint64_t)((double)count / fraction) : count;
}
