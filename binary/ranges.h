/* A table of address ranges, which may overlap, in 16 bytes each. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t value;
} ebs_range;

typedef struct {
    ebs_range *items;
    size_t count;
    size_t capacity;
    size_t sorted;    /* how many, from the first, are in order */
    uint32_t largest; /* size */
} ebs_ranges;

void ebs_ranges_add(ebs_ranges *ranges, uint64_t start, uint64_t size, uint32_t value);
void ebs_ranges_clear(ebs_ranges *ranges);

/* By start; equal ones keep their order. */
void ebs_ranges_sort(ebs_ranges *ranges);

/* How many of the sorted ranges start at or before `address`. */
size_t ebs_ranges_rank(const ebs_ranges *ranges, uint64_t address);

/* Yields the sorted ranges that hold `address`, the last to start first, and then NULL. Begin with
 * `previous` NULL. Gives up on a range that has thousands of others inside it. */
const ebs_range *ebs_ranges_next_at(const ebs_ranges *ranges, uint64_t address,
                                    const ebs_range *previous);

static inline bool ebs_range_holds(const ebs_range *range, uint64_t address)
{
    return address - range->start < range->size;
}
