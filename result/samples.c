/* The samples chunk. Time and thread are told against the CPU's last sample, and the weight
 * against the event's, since those are what a sample most resembles. */
#include <math.h>

#include "base/each.h"
#include "result/codecs.h"

enum {
    CPUS,
    EVENTS,
    THREADS,
    WEIGHTS,
    STEPS_LOW,
    STEPS_HIGH,
    STACKS
};

typedef struct {
    struct {
        int64_t ticks; /* since the chunk's first sample */
        uint32_t thread;
    } cpus[EBS_MAX_CPUS];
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

void ebs_samples_encode(const GArray *samples, ebs_packer *packer)
{
    g_autofree predictor *last = g_new0(predictor, 1);
    ebs_column *columns = packer->columns;
    int64_t first = g_array_index(samples, ebs_sample, 0).time_ns / EBS_TICK, ticks = 0;
    EBS_EACH(const ebs_sample, sample, samples) {
        ticks = MAX(ticks, sample->time_ns / EBS_TICK - first);
        ebs_put(&columns[CPUS], (uint32_t)sample->cpu);
        ebs_put(&columns[EVENTS], sample->event);
        put_change(&columns[THREADS], sample->thread, last->cpus[sample->cpu].thread);
        put_change(&columns[WEIGHTS], sample->weight, last->weights[sample->event]);
        ebs_put_step(&columns[STEPS_LOW], ticks - last->cpus[sample->cpu].ticks);
        /* A new stack is just past the highest so far; a known one keeps one spelling. */
        bool is_new = sample->stack > last->highest_stack;
        ebs_put(&columns[STACKS],
                (uint64_t)(sample->stack - (is_new ? last->highest_stack : 0)) << 1 | is_new);
        last->cpus[sample->cpu].thread = sample->thread;
        last->cpus[sample->cpu].ticks = ticks;
        last->weights[sample->event] = sample->weight;
        last->highest_stack = MAX(last->highest_stack, sample->stack);
    }
    ebs_packer_add_chunk(packer, EBS_CHUNK_SAMPLES, first * EBS_TICK, (first + ticks) * EBS_TICK);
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

static bool decode(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                   GArray *samples)
{
    g_autofree predictor *last = g_new0(predictor, 1);
    size_t most = MIN((size_t)(columns[CPUS].end - columns[CPUS].next), EBS_BATCH_LIMIT), count = 0;
    g_array_set_size(samples, (guint)most);
    int64_t previous_ns = 0;
    for (; ebs_cursor_has_more(&columns[CPUS]) && count < most; count++) {
        ebs_sample *sample = &g_array_index(samples, ebs_sample, count);
        sample->fields = NULL;
        int32_t cpu = sample->cpu = (int32_t)ebs_get_below(&columns[CPUS], EBS_MAX_CPUS);
        sample->event = (uint32_t)ebs_get_below(&columns[EVENTS], result->setup->events->len);
        sample->thread = last->cpus[cpu].thread =
            (uint32_t)get_change(&columns[THREADS], last->cpus[cpu].thread);
        sample->weight = last->weights[sample->event] =
            get_change(&columns[WEIGHTS], last->weights[sample->event]);
        ebs_get_step(&columns[STEPS_LOW], &last->cpus[cpu].ticks,
                     (chunk->last_ns - chunk->first_ns) / EBS_TICK);
        sample->time_ns = chunk->first_ns + last->cpus[cpu].ticks * EBS_TICK;
        uint64_t stack = ebs_get(&columns[STACKS]);
        sample->stack = (uint32_t)(stack >> 1) + (stack & 1 ? last->highest_stack : 0);
        last->highest_stack = MAX(last->highest_stack, sample->stack);
        if (!result->file->masked[cpu] || sample->thread >= result->threads->len ||
            sample->stack < EBS_ROOT_COUNT || sample->stack >= result->stacks->len ||
            sample->time_ns < previous_ns)
            return false;
        previous_ns = sample->time_ns;
        sample->weight =
            scale_weight(sample, result->totals.events[sample->event].running_fraction);
    }
    g_array_set_size(samples, (guint)count);
    return !*columns->broken && !ebs_cursor_has_more(&columns[CPUS]);
}

void ebs_result_scan_samples(ebs_result *result, int64_t from_ns, int64_t to_ns,
                             ebs_sample_visitor visit, void *context)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(ebs_sample));
    const GArray *chunks = result->file->sample_chunks;
    EBS_EACH(const ebs_chunk, chunk, chunks) {
        if (chunk->last_ns < from_ns || chunk->first_ns >= to_ns)
            continue;
        if (!ebs_unpacker_open(&unpacker, result->file->fd, chunk) ||
            !decode(result, chunk, unpacker.columns, samples)) {
            ebs_result_skip_chunk(result, chunk);
            continue;
        }
        for (guint j = 0; j < samples->len; j++) {
            const ebs_sample *sample = &g_array_index(samples, ebs_sample, j);
            if (sample->time_ns >= from_ns && sample->time_ns < to_ns)
                visit(context, sample);
        }
    }
}
