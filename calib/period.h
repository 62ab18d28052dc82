/* From an event's rate to its sample-after value. */
#pragma once

#include <stdint.h>

/* A value near `events_per_second / samples_per_second`, and at least `lowest`. It is a prime
 * (times `step`) that lies well away from round numbers, so that it cannot stay in step with a
 * loop of round length. */
uint64_t ebs_period_choose(double events_per_second, double samples_per_second, uint64_t lowest,
                           uint64_t step);
