/* The table of a sample's fields, and how each is stored in its column. */
#include "result/fields.h"

#include "result/records.h"

typedef enum {
    NUMBER,
    DIFFERENCE, /* from the last value in the chunk: for addresses, which are long and close */
    BRANCHES,
    COUNTERS
} field_type;

#define FIELD(name, type)                                                                          \
    {                                                                                              \
#name, type, offsetof(ebs_sample_fields, name)                                             \
    }

static const struct {
    const char *name;
    field_type type;
    size_t offset;
} table[EBS_FIELD_COUNT] = {
    [EBS_FIELD_FLAGS] = FIELD(flags, NUMBER),
    [EBS_FIELD_DATA_ADDRESS] = FIELD(data_address, DIFFERENCE),
    [EBS_FIELD_ADDRESS_SOURCE] = FIELD(address_source, NUMBER),
    [EBS_FIELD_ACCESS] = FIELD(access, NUMBER),
    [EBS_FIELD_ACCESS_SIZE] = FIELD(access_size, NUMBER),
    [EBS_FIELD_LATENCY] = FIELD(latency, NUMBER),
    [EBS_FIELD_DATA_SOURCE] = FIELD(data_source, NUMBER),
    [EBS_FIELD_NODE] = FIELD(node, NUMBER),
    [EBS_FIELD_BRANCHES] = FIELD(branches, BRANCHES),
    [EBS_FIELD_COUNTERS] = FIELD(counters, COUNTERS),
};

#define MEMBER(type, fields, field) (*(type *)((char *)(fields) + table[field].offset))

const char *ebs_field_name(ebs_field field)
{
    return table[field].name;
}

static void put_branches(ebs_column *column, const ebs_sample_fields *fields,
                         const ebs_id_shift *shift)
{
    uint32_t count = MIN(fields->branch_count, EBS_MAX_BRANCHES);
    ebs_put(column, count);
    for (const ebs_branch *branch = fields->branches; count--; branch++) {
        ebs_put(column, branch->from + shift->frames);
        ebs_put_signed(column, (int64_t)branch->to - branch->from);
        ebs_put(column, (unsigned)branch->type << 8 | branch->flags);
        ebs_put(column, branch->cycles);
    }
}

static void get_branches(const ebs_result *result, ebs_cursor *cursor, GArray *branches,
                         ebs_sample_fields *fields)
{
    fields->branch_count = (uint32_t)ebs_get_below(cursor, EBS_MAX_BRANCHES + 1);
    for (uint32_t i = 0; i < fields->branch_count; i++) {
        ebs_branch branch = {.from = (uint32_t)ebs_get_below(cursor, result->frames->len)};
        branch.to = branch.from + (uint32_t)ebs_get_signed(cursor);
        uint64_t kind = ebs_get(cursor);
        branch.flags = (uint8_t)kind;
        branch.type = (uint8_t)(kind >> 8);
        branch.cycles = (uint16_t)ebs_get(cursor);
        if (branch.to >= result->frames->len)
            ebs_cursor_fail(cursor);
        g_array_append_val(branches, branch);
    }
}

static void put_counters(ebs_column *column, const ebs_sample_fields *fields)
{
    uint32_t count = MIN(fields->counter_count, EBS_MAX_EVENTS);
    ebs_put(column, count);
    for (const ebs_counter_value *counter = fields->counters; count--; counter++) {
        ebs_put(column, counter->event);
        ebs_put(column, counter->value);
    }
}

static void get_counters(const ebs_result *result, ebs_cursor *cursor, GArray *counters,
                         ebs_sample_fields *fields)
{
    fields->counter_count = (uint32_t)ebs_get_below(cursor, EBS_MAX_EVENTS + 1);
    for (uint32_t i = 0; i < fields->counter_count; i++) {
        ebs_counter_value counter = {
            .event = (uint32_t)ebs_get_below(cursor, result->setup->events->len)};
        counter.value = ebs_get(cursor);
        g_array_append_val(counters, counter);
    }
}

void ebs_fields_encode(const ebs_sample_fields *fields, const ebs_id_shift *shift,
                       ebs_sample_fields *last, ebs_column *columns)
{
    for (ebs_field field = 0; field < EBS_FIELD_COUNT; field++) {
        ebs_column *column = &columns[field];
        if (!(fields->present & EBS_FIELD_BIT(field)))
            continue;
        switch (table[field].type) {
        case NUMBER:
            ebs_put(column, MEMBER(uint64_t, fields, field));
            break;
        case DIFFERENCE:
            ebs_put_signed(
                column, (int64_t)(MEMBER(uint64_t, fields, field) - MEMBER(uint64_t, last, field)));
            MEMBER(uint64_t, last, field) = MEMBER(uint64_t, fields, field);
            break;
        case BRANCHES:
            put_branches(column, fields, shift);
            break;
        case COUNTERS:
            put_counters(column, fields);
            break;
        }
    }
}

void ebs_fields_decode(const ebs_result *result, ebs_cursor *columns, ebs_sample_fields *last,
                       ebs_decoded_samples *decoded, ebs_sample_fields *fields)
{
    for (ebs_field field = 0; field < EBS_FIELD_COUNT; field++) {
        ebs_cursor *cursor = &columns[field];
        if (!(fields->present & EBS_FIELD_BIT(field)))
            continue;
        switch (table[field].type) {
        case NUMBER:
            MEMBER(uint64_t, fields, field) = ebs_get(cursor);
            break;
        case DIFFERENCE:
            MEMBER(uint64_t, last, field) += (uint64_t)ebs_get_signed(cursor);
            MEMBER(uint64_t, fields, field) = MEMBER(uint64_t, last, field);
            break;
        case BRANCHES:
            get_branches(result, cursor, decoded->branches, fields);
            break;
        case COUNTERS:
            get_counters(result, cursor, decoded->counters, fields);
            break;
        }
    }
}
