#include "result/file.h"

#include "base/each.h"
#include "base/search.h"
#include "base/units.h"

uint32_t ebs_file_carried_thread(const struct ebs_result_file *file, uint64_t id)
{
    const GArray *ids = file->carried_threads;
    size_t place = EBS_COUNT_LEADING(i, ids->len, g_array_index(ids, uint32_t, i) < id);
    return place < ids->len && g_array_index(ids, uint32_t, place) == id ? (uint32_t)place
                                                                         : EBS_NONE;
}

static int compare_gaps(const void *a, const void *b)
{
    int64_t first = ((const ebs_gap *)a)->start_ns, second = ((const ebs_gap *)b)->start_ns;
    return (first > second) - (first < second);
}

void ebs_file_sort_gaps(ebs_result *result)
{
    g_array_sort(result->gaps, compare_gaps);
}

void ebs_file_mark_switches_lost(ebs_result *result, int64_t start_ns, int64_t end_ns)
{
    /* Every scan meets a damaged chunk anew, but it is one gap. */
    EBS_EACH(const ebs_gap, gap, result->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && !gap->records && gap->start_ns == start_ns &&
            gap->end_ns == end_ns)
            return;
    EBS_EACH(const int, cpu, result->setup->online_cpus) {
        ebs_gap gap = {EBS_LOST_SWITCHES, *cpu, start_ns, end_ns, 0};
        g_array_append_val(result->gaps, gap);
    }
    ebs_file_sort_gaps(result);
}

static const char *contents_of(const ebs_chunk *chunk)
{
    switch (chunk->kind) {
    case EBS_CHUNK_SAMPLES:
        return "samples";
    case EBS_CHUNK_SWITCHES:
    case EBS_CHUNK_STATES:
        return "switches";
    case EBS_CHUNK_MARKS:
    case EBS_CHUNK_OPEN_REGIONS:
        return "marks";
    case EBS_CHUNK_COUNTS:
        return "counts";
    default:
        return "tables";
    }
}

void ebs_file_skip_chunk(ebs_result *result, const ebs_chunk *chunk)
{
    if (chunk->kind == EBS_CHUNK_SWITCHES)
        ebs_file_mark_switches_lost(result, chunk->first_ns, chunk->last_ns);
    result->complete = result->still_recording = false;
    g_autofree char *place = ebs_input_describe_offset(result->file->input, chunk->offset);
    ebs_notice(
        result->warnings,
        "the result is incomplete: its %s from %.3f s to %.3f s are damaged (at %s) and were "
        "skipped",
        contents_of(chunk), ebs_seconds(chunk->first_ns), ebs_seconds(chunk->last_ns), place);
}
