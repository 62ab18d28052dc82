/* What the kernel allows this user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Samples a second, for one event on one CPU, above which the kernel throttles. */
uint64_t ebs_limit_sample_rate(void);

/* The bytes that rings may lock in all, or SIZE_MAX. Other profilers of this user share it. */
size_t ebs_limit_ring_bytes(void);

/* kernel.perf_event_paranoid */
int ebs_limit_paranoia(void);

/* Whether this process has a capability where it counts: a container's root has none over the
 * host's kernel if it lives in a user namespace. */
bool ebs_limit_capable(int capability);

/* Whether a capability lifts kernel.perf_event_paranoid for this process. */
bool ebs_limit_privileged(void);

/* Whether a seccomp filter keeps perf_event_open from reaching the kernel. */
bool ebs_limit_filtered(void);

/* Whether the NMI watchdog takes one of the hardware counters. */
bool ebs_limit_watchdog_holds_counter(void);
