#include "binary/ranges.h"

#include "base/search.h"

enum {
    MAX_LOOK_BACK = 4096,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

void ebs_ranges_add(ebs_ranges *ranges, uint64_t start, uint64_t size, uint32_t value)
{
    if (ranges->count == ranges->capacity) {
        ranges->capacity = MAX(64, ranges->capacity * 2);
        ranges->items = g_renew(ebs_range, ranges->items, ranges->capacity);
    }
    /* One that ran past the last address would hold the first ones. */
    uint64_t room = start ? 0 - start : UINT64_MAX;
    ebs_range range = {start, MIN(MIN(size, room), UINT32_MAX), value};
    ranges->items[ranges->count++] = range;
    ranges->largest = MAX(ranges->largest, range.size);
}

void ebs_ranges_clear(ebs_ranges *ranges)
{
    g_free(ranges->items);
    *ranges = (ebs_ranges){0};
}

static void sort_by_digit(const ebs_range *from, ebs_range *to, size_t count, unsigned shift)
{
    uint32_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 0; digit < DIGITS; digit++)
        places[digit + 1] += places[digit];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: qsort would be most of the cost of reading a large symbol table. */
void ebs_ranges_sort(ebs_ranges *ranges)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < ranges->count; i++)
        differing |= ranges->items[i].start ^ ranges->items[0].start;

    g_autofree ebs_range *spare = g_new(ebs_range, ranges->count);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(ranges->items, spare, ranges->count, shift);
        ebs_range *sorted = spare;
        spare = ranges->items;
        ranges->items = sorted;
    }
    ranges->sorted = ranges->capacity = ranges->count;
}

size_t ebs_ranges_rank(const ebs_ranges *ranges, uint64_t address)
{
    return EBS_COUNT_LEADING(i, ranges->sorted, ranges->items[i].start <= address);
}

const ebs_range *ebs_ranges_next_at(const ebs_ranges *ranges, uint64_t address,
                                    const ebs_range *previous)
{
    size_t end = previous ? (size_t)(previous - ranges->items) : ebs_ranges_rank(ranges, address);
    for (size_t i = end; i > 0 && end - i < MAX_LOOK_BACK; i--) {
        const ebs_range *range = &ranges->items[i - 1];
        if (ebs_range_holds(range, address))
            return range;
        if (address - range->start >= ranges->largest)
            break;
    }
    return NULL;
}
