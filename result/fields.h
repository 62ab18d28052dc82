/* What a sample may carry besides its time, thread, stack and weight. */
#pragma once

#include "result/model.h"

/* Each is a row of the table in result/fields.c, and a column in the file. New ones go last. */
typedef enum {
    EBS_FIELD_FLAGS,
    EBS_FIELD_DATA_ADDRESS,
    EBS_FIELD_ADDRESS_SOURCE,
    EBS_FIELD_ACCESS,
    EBS_FIELD_ACCESS_SIZE,
    EBS_FIELD_LATENCY,
    EBS_FIELD_DATA_SOURCE,
    EBS_FIELD_NODE,
    EBS_FIELD_BRANCHES,
    EBS_FIELD_COUNTERS,
    EBS_FIELD_COUNT,
} ebs_field;

#define EBS_FIELD_BIT(field) ((ebs_field_set)1 << (field))

/* What is known of an access whose address was worked out from a sample's registers. */
#define EBS_REGISTER_FIELDS                                                                        \
    (EBS_FIELD_BIT(EBS_FIELD_DATA_ADDRESS) | EBS_FIELD_BIT(EBS_FIELD_ADDRESS_SOURCE) |             \
     EBS_FIELD_BIT(EBS_FIELD_ACCESS) | EBS_FIELD_BIT(EBS_FIELD_ACCESS_SIZE))

/* No PMU gives the size of an access. */
static inline bool ebs_has_register_addresses(const ebs_recorded_event *event)
{
    return (event->fields & EBS_REGISTER_FIELDS) == EBS_REGISTER_FIELDS;
}

enum {
    EBS_SAMPLE_EXACT_ADDRESS = 1 << 0, /* the leaf is the very instruction that caused it */
    EBS_SAMPLE_LATE_FRAMES = 1 << 1,   /* a runtime's frames were read a moment afterwards */
    EBS_SAMPLE_NATIVE_ONLY = 1 << 2,   /* a runtime's frames did not check out, and are left out */
};

typedef enum {
    EBS_ADDRESS_FROM_PMU,
    EBS_ADDRESS_FROM_FAULT,
    EBS_ADDRESS_FROM_REGISTERS,
} ebs_address_source;

enum {
    EBS_ACCESS_LOAD = 1 << 0,
    EBS_ACCESS_STORE = 1 << 1,
    EBS_ACCESS_LOCKED = 1 << 2,
};

enum {
    EBS_BRANCH_MISPREDICTED = 1 << 0, /* with neither of these two, the processor did not say */
    EBS_BRANCH_PREDICTED = 1 << 1,
    EBS_BRANCH_IN_TRANSACTION = 1 << 2,
    EBS_BRANCH_ABORTED = 1 << 3,
};

enum {
    EBS_MAX_BRANCHES = 1024 /* in one sample */
};

typedef struct {
    uint32_t from; /* frame IDs, with exact addresses */
    uint32_t to;
    uint16_t cycles; /* since the branch before; 0 if not known */
    uint8_t flags;   /* EBS_BRANCH_* */
    uint8_t type;    /* PERF_BR_* */
} ebs_branch;

typedef struct {
    uint32_t event;
    uint64_t value; /* since the group's sample before; not scaled */
} ebs_counter_value;

/* A member that is not present is 0. */
typedef struct ebs_sample_fields {
    ebs_field_set present;
    uint64_t flags;          /* EBS_SAMPLE_* */
    uint64_t data_address;   /* at run time */
    uint64_t address_source; /* an ebs_address_source, or a higher number from a newer ebs */
    uint64_t access;         /* EBS_ACCESS_* */
    uint64_t access_size;    /* in bytes */
    uint64_t latency;        /* in cycles */
    uint64_t data_source;    /* a perf_mem_data_src: memory level, snoop, lock and TLB */
    uint64_t node;           /* the NUMA node that held the data */
    uint32_t branch_count;
    uint32_t counter_count;
    const ebs_branch *branches; /* the latest first */
    const ebs_counter_value *counters;
} ebs_sample_fields;

static inline bool ebs_sample_has(const ebs_sample *sample, ebs_field field)
{
    return sample->fields && sample->fields->present & EBS_FIELD_BIT(field);
}

/* "data_address" */
const char *ebs_field_name(ebs_field field);
