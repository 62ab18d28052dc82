#include "pmu/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pmu/counter.h"

static int open_ring(ebs_ring *ring, pid_t tid, int cpu, size_t size, size_t wake_bytes)
{
    struct perf_event_attr owner = ebs_counter_dummy();
    owner.disabled = 1;
    owner.use_clockid = 1;
    owner.clockid = EBS_RING_CLOCK;
    owner.watermark = 1;
    owner.wakeup_watermark = (uint32_t)wake_bytes;
    int fd = ebs_counter_open(&owner, tid, cpu, -1);
    if (fd < 0)
        return -fd;
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        int errnum = errno;
        close(fd);
        return errnum;
    }
    *ring = (ebs_ring){.fd = fd, .control = (void *)memory, .data = memory + page, .size = size};
    return 0;
}

int ebs_ring_open(ebs_ring *ring, int cpu, size_t size, size_t wake_bytes)
{
    /* The ring belongs to an idle event of ebs's own, so it outlives every task that writes to it
     * and never reports a hang-up. */
    return open_ring(ring, 0, cpu, size, wake_bytes);
}

int ebs_ring_open_on_task(ebs_ring *ring, pid_t tid, int cpu, size_t size)
{
    return open_ring(ring, tid, cpu, size, size);
}

void ebs_ring_close(ebs_ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, (size_t)getpagesize() + ring->size);
    close(ring->fd);
    ring->control = NULL;
}

int ebs_ring_connect(const ebs_ring *ring, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : errno;
}

void ebs_ring_fetch_ahead(const ebs_ring *ring)
{
    enum {
        CACHE_LINE = 64,
        FIRST_BYTES = 8 * CACHE_LINE
    };
    size_t start = ((const struct perf_event_header *)ebs_ring_word(ring, 0))->size;
    if (start < FIRST_BYTES || ring->head - ring->tail <= start)
        return;
    for (size_t at = CACHE_LINE; at < FIRST_BYTES; at += CACHE_LINE)
        __builtin_prefetch(ebs_ring_word(ring, start + at));
    size_t end = start + ((const struct perf_event_header *)ebs_ring_word(ring, start))->size;
    __builtin_prefetch(ebs_ring_word(ring, end - sizeof(uint64_t)));
    __builtin_prefetch(ebs_ring_word(ring, end));
}

const struct perf_event_header *ebs_ring_record(const ebs_ring *ring, void *scratch)
{
    const struct perf_event_header *header = ebs_ring_word(ring, 0);
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (header->size <= before_end)
        return header;
    memcpy(scratch, header, before_end);
    memcpy((uint8_t *)scratch + before_end, ring->data, header->size - before_end);
    return scratch;
}
