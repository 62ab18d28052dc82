/* From what an event counts to the whole attribute that is opened. A run and the trials before it
 * both build it here, so a trial meets every refusal that the run would. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* How an event is to be opened. Zeroed, it is sampled on tasks, with no stacks. */
typedef struct {
    bool counting;    /* it takes no samples */
    bool system_wide; /* on CPUs, not on tasks */
    bool call_chain;
    uint64_t registers;   /* the mask of user registers that go with a copy of the stack */
    uint32_t stack_bytes; /* to copy */
    bool addresses;       /* samples are to tell the data's address, where the event can */
    bool branches;        /* samples are to have branch records, where the event can */
} ebs_event_use;

/* With what every event that writes to a ring must have. */
struct perf_event_attr ebs_attr_for_ring(struct perf_event_attr attr);

/* A sample every `period` events; or if that is 0, `rate` a second in the kernel's frequency mode.
 */
struct perf_event_attr ebs_attr_for_sampling(struct perf_event_attr attr, const ebs_event_use *use,
                                             uint64_t period, uint64_t rate);

/* Without all that concerns samples: the kernel refuses a precise event that has no period. */
struct perf_event_attr ebs_attr_for_counting(struct perf_event_attr attr);
