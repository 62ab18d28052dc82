/* All the rings of a run, read as one stream in order of time. Each CPU has up to three, so that a
 * flood of one kind of record cannot push out another. */
#pragma once

#include "engine/plan/plan.h"
#include "pmu/record.h"
#include "pmu/ring.h"

typedef struct {
    ebs_ring ring;
    ebs_ring_kind kind;
    int cpu;
    int64_t last_ns;   /* of the last record read */
    int64_t next_ns;   /* of the one at the tail */
    uint64_t released; /* the tail as the kernel knows it */
    uint64_t full_at;  /* the head, when it was last seen with no room left */
    size_t largest_record;
    size_t nearly_full_bytes;
} ebs_cpu_ring;

typedef struct {
    GArray *all; /* of ebs_cpu_ring */
    ebs_cpu_ring **by_cpu[EBS_RING_KINDS];
    ebs_cpu_ring **heap;
    void *scratch;
    int filling_fd;    /* readable when a ring of samples or switches needs draining */
    int mappings_fd;   /* readable after any mapping, fork or exit */
    size_t first_copy; /* bytes of stack to copy with each sample at first */
    size_t most_copy;  /* and at most, for these rings */
    bool nearly_full;  /* a ring of samples has been; its reader resets this */
} ebs_rings;

ebs_error *ebs_rings_open(ebs_rings *rings, const ebs_plan *plan);
void ebs_rings_close(ebs_rings *rings);

typedef void (*ebs_record_visitor)(void *context, ebs_cpu_ring *ring,
                                   const struct perf_event_header *record,
                                   const ebs_record_origin *origin);

/* Visits the records up to `until_ns`, which must have passed. A record's causes were written
 * before it was timed, so none of them is still to come. */
void ebs_rings_drain(ebs_rings *rings, int64_t until_ns, ebs_record_visitor visit, void *context);

/* The kernel reports a loss only with the next record, so a ring that was full at its last one may
 * hide a loss. */
static inline bool ebs_cpu_ring_may_hide_loss(const ebs_cpu_ring *ring)
{
    return ring->full_at && ring->full_at == ring->ring.tail;
}
