/* The samples chunk. Time and thread are told against the CPU's last sample, and the weight
 * against the event's, since those are what a sample most resembles. */
#include <math.h>

#include "base/each.h"
#include "result/records.h"

enum {
    CPUS,
    EVENTS,
    THREADS,
    WEIGHTS,
    STEPS_LOW,
    STEPS_HIGH,
    STACKS,
    FIELD_SETS, /* trimmed */
    FIRST_FIELD
};

G_STATIC_ASSERT(FIRST_FIELD + EBS_FIELD_COUNT <= EBS_MAX_COLUMNS);

/* A reader decodes a chunk at once, so these bound its memory. */
enum {
    MOST_SAMPLES = 1 << 16,
    MOST_LIST_ENTRIES = 1 << 18
};

typedef struct {
    struct {
        int64_t ticks; /* since the chunk's first sample */
        uint32_t thread;
    } cpus[EBS_MAX_CPUS + 1]; /* by the CPU's number plus 1 */
    ebs_sample_fields fields;
    uint64_t weights[EBS_MAX_EVENTS];
    uint32_t highest_stack;
} predictor;

static void put_change(ebs_column *column, uint64_t value, uint64_t previous)
{
    ebs_put(column, value == previous ? 0 : value + 1);
}

static uint64_t get_change(ebs_cursor *cursor, uint64_t previous)
{
    uint64_t value = ebs_get(cursor);
    return value ? value - 1 : previous;
}

/* Returns the first sample that is left for another chunk. */
static const ebs_sample *encode_chunk(const ebs_sample *sample, const ebs_sample *end,
                                      const ebs_id_shift *shift, ebs_packer *packer)
{
    g_autofree predictor *last = g_new0(predictor, 1);
    ebs_column *columns = packer->columns;
    int64_t first = sample->time_ns / EBS_TICK, ticks = 0;
    size_t list_entries = 0;
    for (end = sample + MIN(end - sample, MOST_SAMPLES);
         sample < end && list_entries < MOST_LIST_ENTRIES; sample++) {
        int slot = sample->cpu + 1;
        uint32_t stack = ebs_shift_stack(shift, sample->stack);
        ticks = MAX(ticks, sample->time_ns / EBS_TICK - first);
        ebs_put_cpu(&columns[CPUS], sample->cpu);
        ebs_put(&columns[EVENTS], sample->event);
        put_change(&columns[THREADS], sample->thread, last->cpus[slot].thread);
        put_change(&columns[WEIGHTS], sample->weight, last->weights[sample->event]);
        ebs_put_step(&columns[STEPS_LOW], ticks - last->cpus[slot].ticks);
        /* A new stack is just past the highest so far; a known one keeps one spelling. */
        bool is_new = stack > last->highest_stack;
        ebs_put(&columns[STACKS],
                (uint64_t)(stack - (is_new ? last->highest_stack : 0)) << 1 | is_new);
        ebs_put(&columns[FIELD_SETS], sample->fields ? sample->fields->present : 0);
        if (sample->fields) {
            ebs_fields_encode(sample->fields, shift, &last->fields, &columns[FIRST_FIELD]);
            list_entries += sample->fields->branch_count + sample->fields->counter_count;
        }
        last->cpus[slot].thread = sample->thread;
        last->cpus[slot].ticks = ticks;
        last->weights[sample->event] = sample->weight;
        last->highest_stack = MAX(last->highest_stack, stack);
    }
    ebs_column_trim(&columns[FIELD_SETS]);
    ebs_packer_add_chunk(packer, EBS_CHUNK_SAMPLES, first * EBS_TICK, (first + ticks) * EBS_TICK);
    return sample;
}

void ebs_samples_encode(const GArray *samples, const ebs_id_shift *shift, ebs_packer *packer)
{
    const ebs_sample *next = (const ebs_sample *)samples->data, *end = next + samples->len;
    while (next < end)
        next = encode_chunk(next, end, shift, packer);
}

/* Rounds up or down by a hash of the time, so that small weights are not biased and every scan
 * gives the same answer. */
static uint64_t scale_weight(const ebs_sample *sample, double running_fraction)
{
    if (running_fraction >= 1 || running_fraction <= 0)
        return sample->weight;
    uint64_t hash = (uint64_t)sample->time_ns * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)fmin(
        (double)sample->weight / running_fraction + ldexp((double)(hash >> 32), -32), 0x1p62);
}

static bool get_sample(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                       predictor *last, ebs_sample *sample)
{
    sample->cpu = ebs_get_cpu(&columns[CPUS]);
    int slot = sample->cpu + 1;
    sample->event = (uint32_t)ebs_get_below(&columns[EVENTS], result->setup->events->len);
    last->cpus[slot].thread = (uint32_t)get_change(&columns[THREADS], last->cpus[slot].thread);
    sample->thread = ebs_file_thread(result, last->cpus[slot].thread);
    sample->weight = last->weights[sample->event] =
        get_change(&columns[WEIGHTS], last->weights[sample->event]);
    ebs_get_step(&columns[STEPS_LOW], &last->cpus[slot].ticks,
                 (chunk->last_ns - chunk->first_ns) / EBS_TICK);
    sample->time_ns = chunk->first_ns + last->cpus[slot].ticks * EBS_TICK;
    sample->weight = scale_weight(sample, result->totals.events[sample->event].running_fraction);
    sample->stack = EBS_NONE;
    sample->fields = NULL;
    if (sample->thread == EBS_NONE || !ebs_file_has_cpu(result, result->file->masked, sample->cpu))
        return false;
    if (result->file->without_stacks)
        return true;
    uint64_t stack = ebs_get(&columns[STACKS]);
    sample->stack = (uint32_t)(stack >> 1) + (stack & 1 ? last->highest_stack : 0);
    last->highest_stack = MAX(last->highest_stack, sample->stack);
    return sample->stack >= EBS_ROOT_COUNT && sample->stack < result->stacks->len;
}

/* Gives each of the samples its fields. */
static void get_fields(const ebs_result *result, ebs_cursor *columns, predictor *last,
                       ebs_decoded_samples *decoded)
{
    if (decoded->samples->len > MOST_SAMPLES) {
        ebs_cursor_fail(columns);
        return;
    }
    g_array_set_size(decoded->fields, decoded->samples->len);
    g_array_set_size(decoded->branches, 0);
    g_array_set_size(decoded->counters, 0);
    EBS_EACH(ebs_sample_fields, fields, decoded->fields) {
        /* Fields that a newer ebs wrote have higher bits, and columns of their own. */
        *fields = (ebs_sample_fields){.present = ebs_get_trimmed(&columns[FIELD_SETS]) &
                                                 (EBS_FIELD_BIT(EBS_FIELD_COUNT) - 1)};
        ebs_fields_decode(result, &columns[FIRST_FIELD], &last->fields, decoded, fields);
        if (decoded->branches->len + decoded->counters->len > 2 * MOST_LIST_ENTRIES)
            ebs_cursor_fail(columns);
        if (*columns->broken)
            return;
    }
    /* The lists have stopped growing, so pointers into them now hold. */
    size_t branches = 0, counters = 0;
    for (guint i = 0; i < decoded->samples->len; i++) {
        ebs_sample_fields *fields = &g_array_index(decoded->fields, ebs_sample_fields, i);
        if (fields->branch_count)
            fields->branches = &g_array_index(decoded->branches, ebs_branch, branches);
        if (fields->counter_count)
            fields->counters = &g_array_index(decoded->counters, ebs_counter_value, counters);
        branches += fields->branch_count;
        counters += fields->counter_count;
        if (fields->present)
            g_array_index(decoded->samples, ebs_sample, i).fields = fields;
    }
}

bool ebs_samples_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                        ebs_decoded_samples *decoded)
{
    g_autofree predictor *last = g_new0(predictor, 1);
    size_t most = MIN((size_t)(columns[CPUS].end - columns[CPUS].next), EBS_BATCH_LIMIT), count = 0;
    g_array_set_size(decoded->samples, (guint)most);
    int64_t previous_ns = 0;
    for (; ebs_cursor_has_more(&columns[CPUS]) && count < most; count++) {
        ebs_sample *sample = &g_array_index(decoded->samples, ebs_sample, count);
        if (!get_sample(result, chunk, columns, last, sample) || sample->time_ns < previous_ns)
            return false;
        previous_ns = sample->time_ns;
    }
    g_array_set_size(decoded->samples, (guint)count);
    if (ebs_cursor_has_more(&columns[FIELD_SETS]) && !result->file->without_stacks)
        get_fields(result, columns, last, decoded);
    return !*columns->broken && !ebs_cursor_has_more(&columns[CPUS]);
}
