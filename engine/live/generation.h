/* One version of a group of events, as opened on any number of tasks and CPUs. The kernel cannot
 * change the period or the stack copy of an inherited event, so a change is a new generation. */
#pragma once

#include "engine/live/rings.h"

/* What a sample's ID stands for. */
typedef struct {
    const struct perf_event_attr *attr;
    uint32_t event; /* EBS_NONE for the stack at a switch */
    unsigned slot;  /* in a task's openings */
    uint32_t serial;
} ebs_stream;

typedef struct {
    struct perf_event_attr attr;
    uint32_t event; /* or EBS_NONE */
} ebs_member;

typedef struct {
    uint64_t count;
    uint64_t running_ns; /* on a counter */
    uint64_t busy_ns;    /* that its tasks ran on its CPUs; for whole CPUs, the time enabled */
    uint64_t lost;
} ebs_event_usage;

typedef struct {
    ebs_event_usage events[EBS_MAX_EVENTS];
    uint64_t lost[EBS_RING_KINDS];
} ebs_usage;

typedef struct {
    GArray *members; /* of ebs_member; the first leads */
    const ebs_cpuset *cpus;
    ebs_ring_kind ring_kind;
    bool cpu_wide;
    int cgroup_fd;        /* confines the events of whole CPUs; -1 for none */
    bool inherited;       /* by what a task makes */
    bool needs_reference; /* a software event beside it, to tell how long it could have run */
    unsigned slot;
    int bpf_program;     /* runs at each sample; 0 for none */
    GHashTable *streams; /* borrowed: ID to ebs_stream */
    GArray *descriptors;
} ebs_generation;

/* Copies `model`, all but `descriptors`, and takes its members. */
ebs_generation *ebs_generation_new(const ebs_generation *model);
void ebs_generation_free(ebs_generation *generation);

/* The descriptors that one task takes. */
size_t ebs_generation_cost(const ebs_generation *generation);

typedef enum {
    EBS_OPEN_OFF,
    EBS_OPEN_ON,
    EBS_OPEN_ON_AT_EXEC
} ebs_open_mode;

/* Opens it on a task, or on the whole of its CPUs for -1. Returns 0 or errno. */
int ebs_generation_open(ebs_generation *generation, const ebs_rings *rings, pid_t tid,
                        uint32_t serial, ebs_open_mode mode);

void ebs_generation_set_enabled(const ebs_generation *generation, bool enabled);

/* Adds its readings to `usage`. */
void ebs_generation_read(const ebs_generation *generation, ebs_usage *usage);

/* These two are for a generation of whole CPUs. The old events' readings are added to `usage`. */
uint64_t ebs_generation_enabled_ns(const ebs_generation *generation, int cpu);
void ebs_generation_reopen(ebs_generation *generation, const ebs_rings *rings, int cpu,
                           ebs_open_mode mode, ebs_usage *usage);

/* Closes the openings whose serial numbers are not in the set, and adds their readings to `usage`.
 */
void ebs_generation_keep_openings(ebs_generation *generation, GHashTable *serials,
                                  ebs_usage *usage);

/* Closes up to `count` descriptors; true once none is left. */
bool ebs_generation_close_some(ebs_generation *generation, size_t count);

/* Closes them without waiting for the kernel, which takes tens of milliseconds for a tracepoint. */
void ebs_generation_close_later(ebs_generation *generation);
