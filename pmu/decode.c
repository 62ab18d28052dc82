#include "pmu/decode.h"

/* Bits that are newer than some of the kernel headers that ebs is built with. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_COUNTERS = 1 << 19
};

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* Reading past the end gives zeros and sets `overrun`, so that callers check only once. */
typedef struct {
    const uint64_t *at;
    const uint64_t *end;
    bool overrun;
} cursor;

static inline cursor cursor_of(const struct perf_event_header *record)
{
    const uint64_t *words = (const uint64_t *)record;
    size_t count = record->size / sizeof *words;
    return (cursor){words + 1, words + (count ? count : 1), false};
}

/* `count` entries of `width` words each, or NULL. */
static inline const uint64_t *take(cursor *from, uint64_t count, size_t width)
{
    if (count > (size_t)(from->end - from->at) / width) {
        from->overrun = true;
        from->at = from->end;
        return NULL;
    }
    const uint64_t *first = from->at;
    from->at += count * width;
    return first;
}

static inline uint64_t take_word(cursor *from)
{
    const uint64_t *word = take(from, 1, 1);
    return word ? *word : 0;
}

static inline uint64_t take_if(cursor *from, uint64_t asked)
{
    return asked ? take_word(from) : 0;
}

static inline void take_task_and_time(cursor *from, uint64_t fields, ebs_sample_id *origin)
{
    uint64_t task = fields & PERF_SAMPLE_TID ? take_word(from) : UINT64_MAX;
    origin->pid = (int32_t)task;
    origin->tid = (int32_t)(task >> 32);
    origin->time = take_if(from, fields & PERF_SAMPLE_TIME);
}

static inline void take_id_and_cpu(cursor *from, uint64_t fields, ebs_sample_id *origin)
{
    if (fields & PERF_SAMPLE_ID)
        origin->id = take_word(from);
    take_if(from, fields & PERF_SAMPLE_STREAM_ID);
    origin->cpu = fields & PERF_SAMPLE_CPU ? (int32_t)take_word(from) : -1;
}

static inline void take_first_fields(cursor *from, uint64_t fields, ebs_sample_id *origin,
                                     uint64_t *ip, uint64_t *address)
{
    origin->id = take_if(from, fields & PERF_SAMPLE_IDENTIFIER);
    *ip = take_if(from, fields & PERF_SAMPLE_IP);
    take_task_and_time(from, fields, origin);
    *address = take_if(from, fields & PERF_SAMPLE_ADDR);
    take_id_and_cpu(from, fields, origin);
}

/* A group's times come before its values; a single counter's come between its value and its ID. */
static void take_values(cursor *from, uint64_t format, ebs_read_values *values)
{
    bool group = format & PERF_FORMAT_GROUP, ids = format & PERF_FORMAT_ID,
         lost = format & FORMAT_LOST;
    const uint64_t *start = from->at;
    uint64_t count = take_word(from);
    values->time_enabled = take_if(from, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    values->time_running = take_if(from, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    if (from->overrun)
        return;
    size_t after_value = group ? 1 : (size_t)(from->at - start);
    values->id_at = ids ? after_value : 0;
    values->lost_at = lost ? after_value + ids : 0;
    values->stride = after_value + ids + lost;
    if (!group) {
        from->at = start;
        count = 1;
    }
    values->first = take(from, count, values->stride);
    values->count = from->overrun ? 0 : count;
}

/* The chain is the kernel's part and then the user's, each after a marker. Some writers of
 * perf.data leave the first marker out, and that part is then in the sample's own mode. */
static void take_chain(cursor *from, ebs_decoded_sample *sample)
{
    uint64_t count = take_word(from);
    const uint64_t *word = take(from, count, 1);
    if (!word)
        return;
    uint64_t context = sample->mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
                       : sample->mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
                                                               : PERF_CONTEXT_MAX;
    for (const uint64_t *end = word + count; word < end;) {
        const uint64_t *first = word;
        while (word < end && *word < (uint64_t)PERF_CONTEXT_MAX)
            word++;
        if (word > first && context == (uint64_t)PERF_CONTEXT_KERNEL) {
            sample->kernel_chain = first;
            sample->kernel_length = (size_t)(word - first);
        } else if (word > first && context == (uint64_t)PERF_CONTEXT_USER) {
            sample->user_chain = first;
            sample->user_length = (size_t)(word - first);
        }
        if (word < end)
            context = *word++;
    }
}

/* A 32-bit size and then the bytes, padded so that the two together fill whole words. */
static void take_raw(cursor *from, ebs_decoded_sample *sample)
{
    const uint8_t *start = (const uint8_t *)from->at;
    uint32_t size = (uint32_t)take_word(from);
    if (take(from, ((uint64_t)size + sizeof size - 1) / sizeof(uint64_t), 1) && !from->overrun) {
        sample->raw = start + sizeof size;
        sample->raw_size = size;
    }
}

static void take_branches(cursor *from, uint64_t branch_fields, ebs_decoded_sample *sample)
{
    uint64_t count = take_word(from);
    take_if(from, branch_fields & PERF_SAMPLE_BRANCH_HW_INDEX);
    sample->branches = (const void *)take(from, count, sizeof *sample->branches / sizeof(uint64_t));
    sample->branch_count = sample->branches ? count : 0;
    if (branch_fields & BRANCH_COUNTERS)
        take(from, count, 1);
}

static inline const uint64_t *take_registers(cursor *from, uint64_t mask, bool *is_32_bit)
{
    uint64_t abi = take_word(from);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return NULL;
    *is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    return take(from, (uint64_t)__builtin_popcountll(mask), 1);
}

static inline void take_stack(cursor *from, ebs_decoded_sample *sample)
{
    uint64_t room = take_word(from);
    if (!room)
        return;
    sample->stack = (const uint8_t *)take(from, room / sizeof(uint64_t), 1);
    uint64_t copied = take_word(from);
    from->overrun |= copied > room || room % sizeof(uint64_t);
    sample->stack_requested = room;
    sample->stack_size = copied;
}

static void take_last_fields(cursor *from, const struct perf_event_attr *attr,
                             ebs_decoded_sample *sample)
{
    uint64_t fields = attr->sample_type;
    sample->latency = take_if(from, fields & PERF_SAMPLE_WEIGHT_TYPE);
    /* The structure's upper half holds the instruction's own latencies, not the access's. */
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->latency &= UINT32_MAX;
    sample->data_source = take_if(from, fields & PERF_SAMPLE_DATA_SRC);
    take_if(from, fields & PERF_SAMPLE_TRANSACTION);
    if (fields & PERF_SAMPLE_REGS_INTR)
        take_registers(from, attr->sample_regs_intr, &(bool){false});
    sample->physical_address = take_if(from, fields & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = take_if(from, fields & PERF_SAMPLE_CGROUP);
}

bool ebs_decode_sample(const struct perf_event_attr *attr, const struct perf_event_header *record,
                       ebs_decoded_sample *sample)
{
    uint64_t fields = attr->sample_type;
    cursor from = cursor_of(record);
    *sample = (ebs_decoded_sample){.mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
                                   .exact_ip = record->misc & PERF_RECORD_MISC_EXACT_IP};
    take_first_fields(&from, fields, &sample->origin, &sample->ip, &sample->address);
    sample->period = take_if(&from, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        take_values(&from, attr->read_format, &sample->values);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        take_chain(&from, sample);
    if (fields & PERF_SAMPLE_RAW)
        take_raw(&from, sample);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        take_branches(&from, attr->branch_sample_type, sample);
    if (fields & PERF_SAMPLE_REGS_USER) {
        sample->register_mask = attr->sample_regs_user;
        sample->registers = take_registers(&from, sample->register_mask, &sample->is_32_bit);
    }
    if (fields & PERF_SAMPLE_STACK_USER)
        take_stack(&from, sample);
    take_last_fields(&from, attr, sample);
    return !from.overrun;
}

size_t ebs_sample_id_size(const struct perf_event_attr *attr)
{
    return attr->sample_id_all
               ? sizeof(uint64_t) * (size_t)__builtin_popcountll(attr->sample_type & TRAILER_FIELDS)
               : 0;
}

bool ebs_decode_sample_id(const struct perf_event_attr *attr,
                          const struct perf_event_header *record, ebs_sample_id *origin)
{
    cursor from = cursor_of(record);
    if (record->type == PERF_RECORD_SAMPLE) {
        uint64_t ip, address;
        take_first_fields(&from, attr->sample_type, origin, &ip, &address);
        return !from.overrun;
    }
    uint64_t fields = attr->sample_id_all ? attr->sample_type : 0;
    size_t words = ebs_sample_id_size(attr) / sizeof(uint64_t);
    if (words <= (size_t)(from.end - from.at))
        from.at = from.end - words;
    origin->id = 0;
    take_task_and_time(&from, fields, origin);
    take_id_and_cpu(&from, fields, origin);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        origin->id = take_word(&from);
    return !from.overrun;
}

bool ebs_decode_read_values(uint64_t read_format, const uint64_t *words, size_t size,
                            ebs_read_values *values)
{
    cursor from = {words, words + size / sizeof *words, false};
    take_values(&from, read_format, values);
    return !from.overrun;
}
