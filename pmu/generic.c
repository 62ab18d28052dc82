#include "pmu/generic.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* PERF_COUNT_SW_CGROUP_SWITCHES, which headers before Linux 5.13 lack. */
#define CGROUP_SWITCHES 11

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
} events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles while not halted"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Accesses to a cache, often the last"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Misses in the cache of cache-references"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus clock cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles in which the front end delivered nothing"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which the back end accepted nothing"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at a fixed reference frequency"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Nanoseconds of CPU time, by a timer on each CPU"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Nanoseconds of CPU time, by the task's clock"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times a thread left a CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that trapped"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions the kernel emulated"},
    {"cgroup-switches", NULL, PERF_TYPE_SOFTWARE, CGROUP_SWITCHES, "Switches to another cgroup"},
};

enum {
    LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

static const struct {
    const char *name;
    unsigned operations;
    const char *description;
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", LOADS | STORES | PREFETCHES, "Level 1 data cache"},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", LOADS | PREFETCHES, "Level 1 instruction cache"},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", LOADS | STORES | PREFETCHES, "Last-level cache"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", LOADS | STORES | PREFETCHES, "Data TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", LOADS, "Instruction TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", LOADS, "Branch predictor"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node", LOADS | STORES | PREFETCHES, "Local NUMA node"},
};

/* By operation, then by result. */
static const char *const accesses[][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
    for (unsigned cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        size_t length = strlen(caches[cache].name);
        if (g_ascii_strncasecmp(name, caches[cache].name, length) != 0 || name[length] != '-')
            continue;
        for (unsigned access = 0; access < 2 * G_N_ELEMENTS(accesses); access++) {
            unsigned operation = access / 2, result = access % 2;
            if (g_ascii_strcasecmp(name + length + 1, accesses[operation][result]) != 0)
                continue;
            attr->type = PERF_TYPE_HW_CACHE;
            attr->config = cache | operation << 8 | result << 16;
            return true;
        }
    }
    return false;
}

bool ebs_generic_find(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (g_ascii_strcasecmp(name, events[i].name) == 0 ||
            (events[i].alias && g_ascii_strcasecmp(name, events[i].alias) == 0)) {
            attr->type = events[i].type;
            attr->config = events[i].config;
            return true;
        }
    }
    return find_cache_event(name, attr);
}

void ebs_generic_each(ebs_name_visitor *visit, void *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        g_autofree char *description =
            g_strconcat(events[i].description, events[i].alias ? "; also called " : NULL,
                        events[i].alias, NULL);
        visit(events[i].name, description, context);
    }
    for (unsigned cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (unsigned access = 0; access < 2 * G_N_ELEMENTS(accesses); access++) {
            if (!(caches[cache].operations & 1U << access / 2))
                continue;
            const char *suffix = accesses[access / 2][access % 2];
            g_autofree char *name = g_strdup_printf("%s-%s", caches[cache].name, suffix);
            g_autofree char *description =
                g_strdup_printf("%s %s", caches[cache].description, suffix);
            g_strdelimit(description + strlen(caches[cache].description), "-", ' ');
            visit(name, description, context);
        }
    }
}
