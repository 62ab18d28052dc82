#include "analysis/accesses.h"

#include <linux/perf_event.h>

#include "result/fields.h"

typedef struct {
    const char *local;
    const char *remote;
    const char *missed;
} level_names;

#define LEVEL(name)                                                                                \
    {                                                                                              \
        name, "remote " name, "beyond " name                                                       \
    }

/* By PERF_MEM_LVLNUM_*, of which older headers lack several. */
static const level_names numbered[16] = {
    [0x1] = LEVEL("L1"),
    [0x2] = LEVEL("L2"),
    [0x3] = LEVEL("L3"),
    [0x4] = LEVEL("L4"),
    [0x5] = LEVEL("L2 fill buffer"),
    [0x6] = LEVEL("memory-side cache"),
    [0x7] = LEVEL("L0"),
    [0x8] = {"uncached", "uncached", "uncached"},
    [0x9] = LEVEL("CXL"),
    [0xa] = {"I/O", "remote I/O", "I/O"},
    [0xb] = {"shared cache", "remote cache", "beyond the caches"},
    [0xc] = LEVEL("fill buffer"),
    [0xd] = LEVEL("DRAM"),
    [0xe] = LEVEL("persistent memory"),
};

/* The first that matches counts. */
static const struct {
    unsigned bits;
    unsigned number;
    gboolean remote;
} older[] = {
    {PERF_MEM_LVL_L1, 0x1, FALSE},
    {PERF_MEM_LVL_LFB, 0xc, FALSE},
    {PERF_MEM_LVL_L2, 0x2, FALSE},
    {PERF_MEM_LVL_L3, 0x3, FALSE},
    {PERF_MEM_LVL_LOC_RAM, 0xd, FALSE},
    {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, 0xd, TRUE},
    {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, 0xb, TRUE},
    {PERF_MEM_LVL_IO, 0xa, FALSE},
    {PERF_MEM_LVL_UNC, 0x8, FALSE},
};

/* The kernel says it twice: as a number with a flag for "remote", and in older bits that some
 * drivers set alone. */
const char *ebs_memory_level_name(uint64_t data_source)
{
    union perf_mem_data_src source = {data_source};
    unsigned number = source.mem_lvl_num;
    gboolean remote = source.mem_remote;
    for (size_t i = 0; !numbered[number].local && i < G_N_ELEMENTS(older); i++) {
        if (source.mem_lvl & older[i].bits) {
            number = older[i].number;
            remote |= older[i].remote;
        }
    }
    const level_names *names = &numbered[number];
    if (!names->local)
        return data_source && source.mem_op & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)
                   ? "[unknown]"
                   : "[no access]";
    /* Of a store, Intel's processors tell only whether it hit L1. */
    if ((source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == PERF_MEM_LVL_MISS)
        return names->missed;
    return remote ? names->remote : names->local;
}

typedef struct {
    ebs_weight_visitor visit;
    void *context;
} latency_scan;

static void visit_access(void *context, const ebs_sample *sample)
{
    const latency_scan *scan = context;
    if (!ebs_sample_has(sample, EBS_FIELD_LATENCY))
        return;
    ebs_weight weight = ebs_sample_weight(sample, sample->fields->latency);
    scan->visit(scan->context, &weight);
}

void ebs_scan_latency(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    ebs_view_scan_samples(view, visit_access, &(latency_scan){visit, context});
}
