/* The counts chunk. */
#include "base/each.h"
#include "result/records.h"

enum {
    EVENTS,
    THREADS,
    CPUS,
    REPEATS,
    STARTS,
    ENDS,
    VALUES,
    ENABLED,
    NOT_RUNNING /* signed: the enabled time less the running time */
};

void ebs_counts_encode(const GArray *counts, ebs_packer *packer)
{
    ebs_column *columns = packer->columns;
    int64_t first_ns = INT64_MAX, last_ns = 0;
    EBS_EACH(const ebs_recorded_count, count, counts) {
        ebs_put(&columns[EVENTS], count->event);
        ebs_put_id(&columns[THREADS], count->thread);
        ebs_put_cpu(&columns[CPUS], count->cpu);
        ebs_put(&columns[REPEATS], count->repeat);
        ebs_put_time(&columns[STARTS], count->start_ns);
        ebs_put_time(&columns[ENDS], count->end_ns);
        ebs_put(&columns[VALUES], count->value);
        ebs_put(&columns[ENABLED], count->enabled_ns);
        ebs_put_signed(&columns[NOT_RUNNING], (int64_t)(count->enabled_ns - count->running_ns));
        first_ns = MIN(first_ns, MAX(count->start_ns, 0));
        last_ns = MAX(last_ns, MAX(count->start_ns, count->end_ns));
    }
    ebs_packer_add_chunk(packer, EBS_CHUNK_COUNTS, first_ns / EBS_TICK * EBS_TICK,
                         last_ns / EBS_TICK * EBS_TICK);
}

bool ebs_counts_decode(const ebs_result *result, ebs_cursor *columns, GArray *counts)
{
    g_array_set_size(counts, 0);
    while (ebs_cursor_has_more(&columns[EVENTS])) {
        ebs_recorded_count count = {
            .event = (uint32_t)ebs_get_below(&columns[EVENTS], result->setup->events->len),
            .thread = ebs_get_thread(result, &columns[THREADS]),
            .cpu = ebs_get_cpu(&columns[CPUS]),
            .repeat = (uint32_t)ebs_get_below(&columns[REPEATS], EBS_BATCH_LIMIT),
            .start_ns = ebs_get_time(&columns[STARTS]),
            .end_ns = ebs_get_time(&columns[ENDS]),
            .value = ebs_get(&columns[VALUES]),
            .enabled_ns = ebs_get(&columns[ENABLED]),
        };
        count.running_ns = count.enabled_ns - (uint64_t)ebs_get_signed(&columns[NOT_RUNNING]);
        if (count.end_ns < count.start_ns || counts->len == EBS_BATCH_LIMIT ||
            (count.cpu >= 0 && !result->file->online[count.cpu]) ||
            (count.thread != EBS_NONE && !ebs_is_thread_id(count.thread)))
            return false;
        g_array_append_val(counts, count);
    }
    return !*columns->broken;
}
