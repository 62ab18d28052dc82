/* What the kernel allows this user. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Samples a second, for one event on one CPU, above which the kernel throttles. */
uint64_t ebs_limit_sample_rate(void);

/* The bytes that rings may lock in all, or SIZE_MAX. Other profilers of this user share it. */
size_t ebs_limit_ring_bytes(void);

/* The most frames that the kernel puts in one call chain. */
unsigned ebs_limit_chain_depth(void);
