#include "engine/live/generation.h"

#include <errno.h>
#include <unistd.h>

#include "base/each.h"
#include "pmu/counter.h"

enum {
    REFERENCE = -1,
    EVERY_CPU = -1
};

typedef struct {
    int fd;
    int cpu;
    int member; /* or REFERENCE */
    uint32_t serial;
    uint64_t id; /* 0 unless it has a stream */
} descriptor;

ebs_generation *ebs_generation_new(const ebs_generation *model)
{
    ebs_generation *generation = g_memdup2(model, sizeof *model);
    generation->descriptors = g_array_new(FALSE, FALSE, sizeof(descriptor));
    return generation;
}

static void close_descriptor(ebs_generation *generation, guint index)
{
    const descriptor *opened = &g_array_index(generation->descriptors, descriptor, index);
    g_hash_table_remove(generation->streams, GSIZE_TO_POINTER(opened->id));
    close(opened->fd);
    g_array_remove_index(generation->descriptors, index);
}

bool ebs_generation_close_some(ebs_generation *generation, size_t count)
{
    for (; count && generation->descriptors->len; count--)
        close_descriptor(generation, generation->descriptors->len - 1);
    return !generation->descriptors->len;
}

void ebs_generation_free(ebs_generation *generation)
{
    if (!generation)
        return;
    ebs_generation_close_some(generation, SIZE_MAX);
    g_array_unref(generation->descriptors);
    g_array_unref(generation->members);
    g_free(generation);
}

void ebs_generation_close_later(ebs_generation *generation)
{
    if (generation->descriptors->len)
        ebs_tracepoint_linger(g_array_index(generation->descriptors, descriptor, 0).fd);
    ebs_generation_close_some(generation, SIZE_MAX);
}

size_t ebs_generation_cost(const ebs_generation *generation)
{
    return (size_t)hwloc_bitmap_weight(generation->cpus) *
           (generation->members->len + generation->needs_reference);
}

typedef struct {
    pid_t tid;
    int cpu;
    uint32_t serial;
    ebs_open_mode mode;
    const ebs_ring *ring;
} opening;

/* Returns the descriptor, or -errno. */
static int open_member(ebs_generation *generation, const opening *where, int index, int leader)
{
    const ebs_member *member =
        index == REFERENCE ? NULL : &g_array_index(generation->members, ebs_member, index);
    struct perf_event_attr attr = member ? member->attr : ebs_counter_dummy();
    attr.inherit = where->tid != -1 && generation->inherited;
    attr.disabled = leader < 0;
    attr.enable_on_exec = leader < 0 && where->mode == EBS_OPEN_ON_AT_EXEC;
    int fd = generation->cgroup_fd >= 0
                 ? ebs_counter_open_in_cgroup(&attr, generation->cgroup_fd, where->cpu, leader)
                 : ebs_counter_open(&attr, where->tid, where->cpu, leader);
    descriptor opened = {.fd = fd, .serial = where->serial, .cpu = where->cpu, .member = index};
    if (opened.fd < 0)
        return opened.fd;
    int errnum = member ? ebs_ring_connect(where->ring, opened.fd) : 0;
    if (member && generation->ring_kind == EBS_SAMPLE_RING) {
        if (generation->bpf_program)
            ebs_counter_set_bpf(opened.fd, generation->bpf_program);
        opened.id = ebs_counter_id(opened.fd);
        ebs_stream stream = {&member->attr, member->event, generation->slot, where->serial};
        g_hash_table_insert(generation->streams, GSIZE_TO_POINTER(opened.id),
                            g_memdup2(&stream, sizeof stream));
    }
    g_array_append_val(generation->descriptors, opened);
    return errnum ? -errnum : opened.fd;
}

static int open_on_cpu(ebs_generation *generation, const opening *where)
{
    int fd = generation->needs_reference ? open_member(generation, where, REFERENCE, -1) : 0;
    int leader = -1;
    for (int index = 0; fd >= 0 && index < (int)generation->members->len; index++) {
        fd = open_member(generation, where, index, leader);
        leader = index ? leader : fd;
    }
    return fd < 0 ? -fd : 0;
}

static void set_enabled_from(const ebs_generation *generation, guint first, bool enabled)
{
    for (guint i = first; i < generation->descriptors->len; i++) {
        const descriptor *opened = &g_array_index(generation->descriptors, descriptor, i);
        if (opened->member <= 0)
            ebs_counter_set_enabled(opened->fd, enabled);
    }
}

static const ebs_ring *ring_of(const ebs_generation *generation, const ebs_rings *rings, int cpu)
{
    return &rings->by_cpu[generation->ring_kind][cpu]->ring;
}

int ebs_generation_open(ebs_generation *generation, const ebs_rings *rings, pid_t tid,
                        uint32_t serial, ebs_open_mode mode)
{
    guint first = generation->descriptors->len;
    int errnum = 0;
    EBS_EACH_CPU(cpu, generation->cpus) {
        opening where = {tid, cpu, serial, mode, ring_of(generation, rings, cpu)};
        errnum = open_on_cpu(generation, &where);
        if (errnum == ENODEV) /* the CPU has gone offline */
            errnum = 0;
        if (errnum)
            break;
    }
    /* Turned on only now, since a record that comes before its ring is dropped uncounted. */
    if (mode == EBS_OPEN_ON)
        set_enabled_from(generation, first, true);
    return errnum;
}

void ebs_generation_set_enabled(const ebs_generation *generation, bool enabled)
{
    set_enabled_from(generation, 0, enabled);
}

static void read_on(const ebs_generation *generation, int cpu, ebs_usage *usage)
{
    uint64_t reference_ns = 0;
    EBS_EACH(descriptor, opened, generation->descriptors) {
        ebs_reading reading;
        if ((cpu != EVERY_CPU && opened->cpu != cpu) || !ebs_counter_read(opened->fd, &reading))
            continue;
        if (opened->member == REFERENCE) {
            reference_ns = reading.running_ns;
            continue;
        }
        usage->lost[generation->ring_kind] += reading.lost;
        uint32_t event = g_array_index(generation->members, ebs_member, opened->member).event;
        if (event == EBS_NONE)
            continue;
        ebs_event_usage *total = &usage->events[event];
        total->count += reading.count;
        total->running_ns += reading.running_ns;
        total->lost += reading.lost;
        /* A task's time enabled includes its time on other CPUs, so it is no measure there. */
        total->busy_ns += generation->cpu_wide          ? reading.enabled_ns
                          : generation->needs_reference ? reference_ns
                                                        : reading.running_ns;
    }
}

void ebs_generation_read(const ebs_generation *generation, ebs_usage *usage)
{
    read_on(generation, EVERY_CPU, usage);
}

uint64_t ebs_generation_enabled_ns(const ebs_generation *generation, int cpu)
{
    ebs_reading reading;
    EBS_EACH(descriptor, opened, generation->descriptors)
        if (opened->cpu == cpu && ebs_counter_read(opened->fd, &reading))
            return reading.enabled_ns;
    return 0;
}

void ebs_generation_reopen(ebs_generation *generation, const ebs_rings *rings, int cpu,
                           ebs_open_mode mode, ebs_usage *usage)
{
    read_on(generation, cpu, usage);
    for (guint i = generation->descriptors->len; i-- > 0;)
        if (g_array_index(generation->descriptors, descriptor, i).cpu == cpu)
            close_descriptor(generation, i);
    guint first = generation->descriptors->len;
    open_on_cpu(generation, &(opening){-1, cpu, 0, mode, ring_of(generation, rings, cpu)});
    if (mode == EBS_OPEN_ON)
        set_enabled_from(generation, first, true);
}

void ebs_generation_keep_openings(ebs_generation *generation, GHashTable *serials, ebs_usage *usage)
{
    ebs_generation unused = *generation;
    g_autoptr(GArray) closing = unused.descriptors = g_array_new(FALSE, FALSE, sizeof(descriptor));
    guint kept = 0;
    EBS_EACH(descriptor, opened, generation->descriptors) {
        if (g_hash_table_contains(serials, GUINT_TO_POINTER(opened->serial)))
            g_array_index(generation->descriptors, descriptor, kept++) = *opened;
        else
            g_array_append_val(closing, *opened);
    }
    g_array_set_size(generation->descriptors, kept);
    ebs_generation_read(&unused, usage);
    ebs_generation_close_some(&unused, SIZE_MAX);
}
