/* What Linux 6.12's drivers accept on each kind of core. Codes are a unit mask and an event. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* A set of counters: general ones from bit 0, fixed ones and top-down fractions above. */
typedef uint64_t counters;
#define FIXED(n) (1ULL << (32 + (n)))
#define FRACTION(n) (1ULL << (48 + (n)))

/* The first rule whose code equals an event's, under `mask`, gives its counters. */
typedef struct {
    uint16_t code;
    uint16_t mask;
    counters allowed;
} constraint;

typedef enum {
    INTEL,
    AMD,
    AMD_IBS,
    ARM
} vendor;

typedef struct {
    const char *name;
    vendor vendor;
    counters general;
    uint16_t generic[PERF_COUNT_HW_MAX];        /* 0 for an event that the driver lacks */
    uint16_t loads[PERF_COUNT_HW_CACHE_MAX][2]; /* accesses and misses */
    const constraint *constraints;              /* these two end with a zero mask */
    const constraint *precise_constraints;
    unsigned max_precise;
    counters level_3_counters; /* 0 if precision 3 is on as many as precision 2 */
    uint64_t lowest_period;
    uint64_t lowest_level_3_period;
    unsigned fractions;     /* top-down fractions that it keeps */
    bool latency_needs_aux; /* load latency with a data source must follow event 0x8203 */
    bool has_branch_records;
} core_rules;

/* NULL if there is none of that name. */
const core_rules *core_rules_named(const char *name);
