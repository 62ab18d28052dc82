#include "tests/model/cores.h"

#include <stddef.h>
#include <string.h>

#define EXACT 0xffff
#define EVENT 0x00ff
#define HW(id) [PERF_COUNT_HW_##id]
#define CACHE(id) [PERF_COUNT_HW_CACHE_##id]

#define INTEL_GENERIC                                                                              \
    {                                                                                              \
        HW(CPU_CYCLES) = 0x3c, HW(INSTRUCTIONS) = 0xc0, HW(CACHE_REFERENCES) = 0x4f2e,             \
        HW(CACHE_MISSES) = 0x412e, HW(BRANCH_INSTRUCTIONS) = 0xc4, HW(BRANCH_MISSES) = 0xc5,       \
        HW(REF_CPU_CYCLES) = 0x300                                                                 \
    }
#define INTEL_FIXED(general)                                                                       \
    {0xc0, EXACT, FIXED(0) | (general)}, {0x3c, EXACT, FIXED(1) | (general)},                      \
    {                                                                                              \
        0x300, EXACT, FIXED(2)                                                                     \
    }

static const constraint skylake[] = {INTEL_FIXED(0xf), {0}};
static const constraint skylake_precise[] = {
    {0x1c0, EXACT, 0x2}, {0, 0x8000, 0xf}, {0x8000, 0x8000, 0xf}, {0}};

static const constraint icelake[] = {
    INTEL_FIXED(0xff),  {0x400, EXACT, FIXED(3)}, {0x56, EVENT, 0xf},
    {0x60, 0xe0, 0xf},  {0x4a3, EXACT, 0xff},     {0x14a3, EXACT, 0xff},
    {0xa3, EVENT, 0xf}, {0xd0, 0xf0, 0xf},        {0},
};

static const constraint golden_cove[] = {
    INTEL_FIXED(0xff),   {0x400, EXACT, FIXED(3)},
    {0x2e, EVENT, 0xff}, {0x3c, EVENT, 0xff},
    {0x01, 0x80, 0xf},   {0x4a4, EXACT, 0x1},
    {0x8a4, EXACT, 0x1}, {0x2cd, EXACT, 0x1},
    {0xd0, 0xf0, 0xf},   {0},
};
static const constraint golden_cove_precise[] = {{0xc0, EVENT, 0xfe}, {0x1cd, EXACT, 0xfe}, {0}};

static const constraint gracemont[] = {INTEL_FIXED(0x3f), {0}};
static const constraint gracemont_precise[] = {{0x5d0, EXACT, 0x3}, {0}};

static const constraint neoverse[] = {{0x11, EXACT, FIXED(0) | 0x3f}, {0}};

#define ZEN                                                                                        \
    .vendor = AMD, .general = 0x3f,                                                                \
    .generic = {HW(CPU_CYCLES) = 0x76,                                                             \
                HW(INSTRUCTIONS) = 0xc0,                                                           \
                HW(CACHE_REFERENCES) = 0xff60,                                                     \
                HW(CACHE_MISSES) = 0x964,                                                          \
                HW(BRANCH_INSTRUCTIONS) = 0xc2,                                                    \
                HW(BRANCH_MISSES) = 0xc3,                                                          \
                HW(STALLED_CYCLES_FRONTEND) = 0xa9},                                               \
    .loads = {CACHE(L1D) = {0x40, 0xc860}, CACHE(DTLB) = {0xff45, 0xf045}}

#define SKYLAKE                                                                                    \
    .vendor = INTEL, .general = 0xf, .generic = INTEL_GENERIC,                                     \
    .loads = {CACHE(L1D) = {0x81d0, 0x151}, CACHE(LL) = {0x1b7, 0x1b7},                            \
              CACHE(DTLB) = {0x81d0, 0xe08}},                                                      \
    .constraints = skylake, .precise_constraints = skylake_precise, .max_precise = 3,              \
    .has_branch_records = true

static const core_rules cores[] = {
    {"haswell", SKYLAKE, .lowest_period = 32},
    {"skylake", SKYLAKE},
    {"icelake", INTEL, 0xff, INTEL_GENERIC,
     .loads = {CACHE(L1D) = {0x81d0, 0x151}, CACHE(LL) = {0x1b7, 0x1b7},
               CACHE(DTLB) = {0x81d0, 0xe08}},
     .constraints = icelake, .max_precise = 3, .fractions = 4, .has_branch_records = true},
    {"golden-cove", INTEL, 0xff, INTEL_GENERIC,
     .loads = {CACHE(L1D) = {0x81d0, 0xe124}, CACHE(LL) = {0x12a, 0x12a},
               CACHE(DTLB) = {0x81d0, 0xe12}},
     .constraints = golden_cove, .precise_constraints = golden_cove_precise, .max_precise = 3,
     .level_3_counters = 0x1, .lowest_level_3_period = 128, .fractions = 8,
     .latency_needs_aux = true, .has_branch_records = true},
    {"gracemont", INTEL, 0x3f, INTEL_GENERIC,
     .loads = {CACHE(L1D) = {0x81d0, 0}, CACHE(LL) = {0x1b7, 0x1b7}, CACHE(DTLB) = {0x81d0, 0xe08}},
     .constraints = gracemont, .precise_constraints = gracemont_precise, .max_precise = 3,
     .level_3_counters = 0x1, .lowest_level_3_period = 128, .has_branch_records = true},
    {"zen2", ZEN},
    {"zen4", ZEN, .has_branch_records = true},
    {"ibs", AMD_IBS, .general = 0x1},
    /* As on Linux 6.1, whose generic branches event is one that these cores lack. */
    {"neoverse", ARM, 0x3f,
     .generic = {HW(CPU_CYCLES) = 0x11, HW(INSTRUCTIONS) = 0x08, HW(CACHE_REFERENCES) = 0x04,
                 HW(CACHE_MISSES) = 0x03, HW(BRANCH_MISSES) = 0x10,
                 HW(STALLED_CYCLES_FRONTEND) = 0x23, HW(STALLED_CYCLES_BACKEND) = 0x24},
     .loads = {CACHE(L1D) = {0x04, 0x03}, CACHE(LL) = {0x36, 0x37}, CACHE(DTLB) = {0x25, 0x05}},
     .constraints = neoverse},
};

const core_rules *core_rules_named(const char *name)
{
    for (size_t i = 0; i < sizeof cores / sizeof *cores; i++)
        if (strcmp(cores[i].name, name) == 0)
            return &cores[i];
    return NULL;
}
