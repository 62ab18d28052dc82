#include "engine/live/rings.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "engine/live/ring_sizes.h"
#include "pmu/advice.h"
#include "pmu/counter.h"

/* How long a ring of samples must last: with the first copy of the stack, and with the largest. */
#define SAFE_SECONDS 0.045
#define TIGHT_SECONDS 0.025
#define ROOMY_SECONDS 0.12
#define NEARLY_FULL 0.8
#define USUAL_COPY (32 * EBS_KIB)

enum {
    RELEASE_AT_ONE_IN = 32,
    SLACK_BYTES = 4096
};

static void close_ring(void *data)
{
    ebs_ring_close(&((ebs_cpu_ring *)data)->ring);
}

/* Each waking finds the processor's caches cold, so a ring with time to spare fills further. */
static size_t wake_bytes(const ebs_plan *plan, const ebs_ring_sizes *sizes, ebs_ring_kind kind,
                         size_t size)
{
    if (kind == EBS_MAPPING_RING)
        return 1;
    size_t quarters = 1;
    while (kind == EBS_SAMPLE_RING && size == sizes->bytes[kind] && !sizes->for_bursts &&
           quarters < 3 &&
           ebs_ring_copy_for(sizes, plan, (double)quarters * ROOMY_SECONDS) == EBS_LARGEST_COPY)
        quarters++;
    return size / 4 * quarters;
}

static int open_all(ebs_rings *rings, const ebs_plan *plan, const ebs_ring_sizes *sizes)
{
    g_array_set_size(rings->all, 0);
    EBS_EACH_CPU(cpu, plan->online) {
        for (ebs_ring_kind kind = 0; kind < EBS_RING_KINDS; kind++) {
            size_t size = ebs_ring_size(sizes, plan, kind, cpu);
            if (!size)
                continue;
            size_t wake = wake_bytes(plan, sizes, kind, size);
            ebs_cpu_ring ring = {.kind = kind,
                                 .cpu = cpu,
                                 .nearly_full_bytes = MAX((size_t)(NEARLY_FULL * (double)size),
                                                          size - (size - wake) / 3)};
            int errnum = ebs_ring_open(&ring.ring, cpu, size, wake);
            if (errnum)
                return errnum;
            g_array_append_val(rings->all, ring);
        }
    }
    return 0;
}

static ebs_error *open_within_limits(ebs_rings *rings, const ebs_plan *plan, ebs_ring_sizes *sizes)
{
    /* The user's other profilers draw on the same allowance, so only trying tells. */
    int errnum;
    while (((errnum = open_all(rings, plan, sizes)) == EPERM || errnum == ENOMEM) &&
           ebs_ring_sizes_shrink(sizes))
        ;
    if (!errnum)
        return NULL;
    struct perf_event_attr owner = ebs_counter_dummy();
    g_autofree char *advice = errnum == EPERM || errnum == ENOMEM
                                  ? ebs_advice_for_locked_memory()
                                  : ebs_advice_for_open(&owner, 0, errnum);
    return ebs_error_failed("cannot make the buffers for samples: %s", advice);
}

static void choose_copies(ebs_rings *rings, const ebs_plan *plan, const ebs_ring_sizes *sizes)
{
    rings->most_copy = ebs_ring_copy_for(sizes, plan, TIGHT_SECONDS);
    rings->first_copy = plan->stacks == EBS_STACKS_DWARF
                            ? rings->most_copy
                            : ebs_ring_copy_for(sizes, plan, SAFE_SECONDS);
    bool wanted = sizes->bytes[EBS_SAMPLE_RING] &&
                  (plan->stacks == EBS_STACKS_AUTO || plan->stacks == EBS_STACKS_DWARF);
    if (!wanted || rings->most_copy >= USUAL_COPY)
        return;
    g_autofree char *advice = sizes->limited
                                  ? ebs_advice_for_locked_memory()
                                  : g_strdup("a lower rate or fewer events would allow more");
    ebs_notice(plan->notices,
               "the buffers have room for only %zu KiB of stack a sample, so deep stacks may be "
               "cut short: %s",
               rings->most_copy / EBS_KIB, advice);
}

ebs_error *ebs_rings_open(ebs_rings *rings, const ebs_plan *plan)
{
    *rings = (ebs_rings){
        .all = g_array_new(FALSE, FALSE, sizeof(ebs_cpu_ring)),
        .scratch = g_malloc(EBS_LARGEST_RECORD),
        .filling_fd = epoll_create1(EPOLL_CLOEXEC),
        .mappings_fd = epoll_create1(EPOLL_CLOEXEC),
    };
    g_array_set_clear_func(rings->all, close_ring);
    ebs_ring_sizes sizes = ebs_ring_sizes_choose(plan);
    EBS_TRY(open_within_limits(rings, plan, &sizes));
    choose_copies(rings, plan, &sizes);

    rings->heap = g_new(ebs_cpu_ring *, rings->all->len);
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        rings->by_cpu[kind] = g_new0(ebs_cpu_ring *, (size_t)hwloc_bitmap_last(plan->online) + 1);
    EBS_EACH(ebs_cpu_ring, ring, rings->all) {
        rings->by_cpu[ring->kind][ring->cpu] = ring;
        int watcher = ring->kind == EBS_MAPPING_RING ? rings->mappings_fd : rings->filling_fd;
        if (epoll_ctl(watcher, EPOLL_CTL_ADD, ring->ring.fd,
                      &(struct epoll_event){.events = EPOLLIN}) != 0)
            return ebs_error_errno(errno, "cannot watch the buffers for samples");
    }
    return NULL;
}

void ebs_rings_close(ebs_rings *rings)
{
    if (!rings->all)
        return;
    g_clear_pointer(&rings->all, g_array_unref);
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        g_free(rings->by_cpu[kind]);
    g_free(rings->heap);
    g_free(rings->scratch);
    ebs_close(&rings->filling_fd);
    ebs_close(&rings->mappings_fd);
}

/* Whether the ring has a record that is due; if so, sets `next_ns`. */
static bool peek(ebs_cpu_ring *ring, int64_t until_ns)
{
    if (ring->ring.tail == ring->ring.head)
        return false;
    size_t origin =
        ebs_record_origin_offset(ebs_ring_word(&ring->ring, 0), ring->kind == EBS_SAMPLE_RING);
    ring->next_ns =
        *(const int64_t *)ebs_ring_word(&ring->ring, origin + offsetof(ebs_record_origin, time));
    return ring->next_ns <= until_ns;
}

static void sift_down(ebs_cpu_ring **heap, size_t count, size_t index)
{
    ebs_cpu_ring *moving = heap[index];
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        if (child + 1 < count && heap[child + 1]->next_ns < heap[child]->next_ns)
            child++;
        if (heap[child]->next_ns >= moving->next_ns)
            break;
        heap[index] = heap[child];
    }
    heap[index] = moving;
}

/* Also the moment to see whether the ring filled up while it was being read. */
static void release(ebs_rings *rings, ebs_cpu_ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->ring.control->data_head, __ATOMIC_RELAXED),
             used = head - ring->released;
    if (used + MAX(ring->largest_record, SLACK_BYTES) > ring->ring.size)
        ring->full_at = head;
    rings->nearly_full |= ring->kind == EBS_SAMPLE_RING && used > ring->nearly_full_bytes;
    ebs_ring_release(&ring->ring);
    ring->released = ring->ring.tail;
}

void ebs_rings_drain(ebs_rings *rings, int64_t until_ns, ebs_record_visitor visit, void *context)
{
    ebs_cpu_ring **heap = rings->heap;
    size_t count = 0;
    EBS_EACH(ebs_cpu_ring, ring, rings->all)
        if (ebs_ring_refresh(&ring->ring) && peek(ring, until_ns))
            heap[count++] = ring;
    for (size_t index = count / 2; index-- > 0;)
        sift_down(heap, count, index);

    while (count) {
        ebs_cpu_ring *ring = heap[0];
        if (ring->kind == EBS_SAMPLE_RING)
            ebs_ring_fetch_ahead(&ring->ring);
        const struct perf_event_header *record = ebs_ring_record(&ring->ring, rings->scratch);
        const void *origin =
            (const char *)record + ebs_record_origin_offset(record, ring->kind == EBS_SAMPLE_RING);
        visit(context, ring, record, origin);
        ring->last_ns = ring->next_ns;
        ring->largest_record = MAX(ring->largest_record, record->size);
        ring->ring.tail += record->size;
        bool has_more = peek(ring, until_ns);
        if (!has_more || ring->ring.tail - ring->released >= ring->ring.size / RELEASE_AT_ONE_IN)
            release(rings, ring);
        if (!has_more)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
}
