#include "binary/symbols/jit_log.h"

#include <sys/stat.h>

#include "base/cleanup.h"

enum {
    MAX_UNSORTED = 1024
};

void ebs_jit_log_start_over(ebs_jit_log *log)
{
    ebs_ranges_clear(&log->ranges);
    g_clear_pointer(&log->moved, g_hash_table_unref);
    log->parsed = log->seen = 0;
}

void ebs_jit_log_clear(ebs_jit_log *log)
{
    ebs_jit_log_start_over(log);
    ebs_close(&log->fd);
    g_clear_pointer(&log->text, g_free);
}

static void forget_older_half(ebs_jit_log *log)
{
    ebs_ranges *ranges = &log->ranges;
    uint64_t sum = 0;
    for (size_t i = 0; i < ranges->count; i++)
        sum += ranges->items[i].value;
    ebs_ranges newer = {0};
    for (size_t i = 0; i < ranges->count; i++) {
        ebs_range range = ranges->items[i];
        if ((uint64_t)range.value * ranges->count > sum)
            ebs_ranges_add(&newer, range.start, range.size, range.value);
    }
    ebs_ranges_clear(ranges);
    *ranges = newer;
    log->forgot = true;
}

void ebs_jit_log_add(ebs_jit_log *log, uint64_t start, uint64_t size, uint64_t offset)
{
    if (log->ranges.count >= EBS_MAX_JIT_ENTRIES)
        forget_older_half(log);
    ebs_ranges_add(&log->ranges, start, size, offset);
}

void ebs_jit_log_catch_up(ebs_jit_log *log, uint64_t limit,
                          void (*parse)(ebs_jit_log *log, uint64_t size))
{
    struct stat status;
    if (log->fd < 0 || fstat(log->fd, &status) != 0)
        return;
    uint64_t size = MIN((uint64_t)status.st_size, log->end);
    log->too_long = size > limit;
    size = MIN(size, limit);
    if (size < log->seen)
        ebs_jit_log_start_over(log);
    if (size > log->seen)
        parse(log, size);
    log->seen = size;
    if (log->ranges.count - log->ranges.sorted > MAX_UNSORTED)
        ebs_ranges_sort(&log->ranges);
}

const ebs_range *ebs_jit_log_latest(const ebs_jit_log *log, uint64_t address)
{
    const ebs_ranges *ranges = &log->ranges;
    for (size_t i = ranges->count; i > ranges->sorted; i--)
        if (ebs_range_holds(&ranges->items[i - 1], address))
            return &ranges->items[i - 1];
    const ebs_range *latest = NULL;
    for (const ebs_range *range = NULL; (range = ebs_ranges_next_at(ranges, address, range));)
        if (!latest || range->value > latest->value)
            latest = range;
    return latest;
}
