/* One CPU's ring of records, read in place. Any number of events on that CPU may write to it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/units.h"

/* The clock of every event that writes to a ring. */
#define EBS_RING_CLOCK CLOCK_MONOTONIC

static inline int64_t ebs_ring_now_ns(void)
{
    return ebs_clock_ns(EBS_RING_CLOCK);
}

typedef struct {
    int fd; /* readable once `wake_bytes` have been written */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head; /* as of the last ebs_ring_refresh */
    uint64_t tail;
} ebs_ring;

/* `size` is a power of two, and at least a page. Returns 0 or errno. */
int ebs_ring_open(ebs_ring *ring, int cpu, size_t size, size_t wake_bytes);

/* The same, but its own event is on that task, and is not inherited. */
int ebs_ring_open_on_task(ebs_ring *ring, pid_t tid, int cpu, size_t size);
void ebs_ring_close(ebs_ring *ring);

/* Sends an event's records here. Returns 0 or errno. */
int ebs_ring_connect(const ebs_ring *ring, int event_fd);

/* Looks for new records, and returns the bytes that wait. */
static inline size_t ebs_ring_refresh(ebs_ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail;
}

/* The 8 bytes at `offset` in the next record. Records are aligned, so a word never wraps. */
static inline const void *ebs_ring_word(const ebs_ring *ring, size_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

/* Records with copied stacks lie far apart, where the processor does not fetch ahead by itself.
 * This starts to fetch the first lines of the record after the next one, and its last. */
void ebs_ring_fetch_ahead(const ebs_ring *ring);

enum {
    EBS_LARGEST_RECORD = 1 << 16
};

/* The next record in one piece: in place, or copied to `scratch` if it wraps. */
const struct perf_event_header *ebs_ring_record(const ebs_ring *ring, void *scratch);

/* Hands the space of the records before `tail` back to the kernel. */
static inline void ebs_ring_release(ebs_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
