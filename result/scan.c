/* Streams samples, marks and counts from the segments that a range of time touches. */
#include "result/scan.h"

#include "base/each.h"
#include "result/loader.h"
#include "result/records.h"

static bool touches(int64_t first_ns, int64_t last_ns, int64_t from_ns, int64_t to_ns)
{
    return last_ns >= from_ns && first_ns < to_ns;
}

static bool segment_touches(const ebs_result *result, uint32_t index, int64_t from_ns,
                            int64_t to_ns)
{
    const ebs_segment *segment = ebs_file_segment(result, index);
    return touches(segment->first_ns, segment->last_ns, from_ns, to_ns);
}

void ebs_segment_scan_samples(ebs_result *result, uint32_t segment, int64_t from_ns, int64_t to_ns,
                              ebs_sample_visitor visit, void *context)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(ebs_sample));
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(ebs_sample_fields));
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(ebs_branch));
    g_autoptr(GArray) counters = g_array_new(FALSE, FALSE, sizeof(ebs_counter_value));
    ebs_decoded_samples decoded = {samples, fields, branches, counters};
    g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
    EBS_EACH(const ebs_chunk, chunk, chunks) {
        if (chunk->kind != EBS_CHUNK_SAMPLES ||
            !touches(chunk->first_ns, chunk->last_ns, from_ns, to_ns))
            continue;
        ebs_segment_load(result, segment);
        if (!ebs_unpacker_open(&unpacker, result->file->input, chunk) ||
            !ebs_samples_decode(result, chunk, unpacker.columns, &decoded)) {
            ebs_file_skip_chunk(result, chunk);
            continue;
        }
        EBS_EACH(const ebs_sample, sample, samples)
            if (sample->time_ns >= from_ns && sample->time_ns < to_ns)
                visit(context, sample);
    }
}

void ebs_result_scan_samples(ebs_result *result, int64_t from_ns, int64_t to_ns,
                             ebs_sample_visitor visit, void *context)
{
    for (uint32_t segment = 0; segment < result->file->segments->len; segment++)
        if (segment_touches(result, segment, from_ns, to_ns))
            ebs_segment_scan_samples(result, segment, from_ns, to_ns, visit, context);
}

static bool read_marks(ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                       GArray *marks)
{
    if (ebs_unpacker_open(unpacker, result->file->input, chunk) &&
        ebs_marks_decode(result, chunk, unpacker->columns, marks))
        return true;
    ebs_file_skip_chunk(result, chunk);
    return false;
}

static bool read_counts(ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                        GArray *counts)
{
    if (ebs_unpacker_open(unpacker, result->file->input, chunk) &&
        ebs_counts_decode(result, unpacker->columns, counts))
        return true;
    ebs_file_skip_chunk(result, chunk);
    return false;
}

void ebs_result_scan_marks(ebs_result *result, int64_t from_ns, int64_t to_ns,
                           ebs_mark_visitor visit, void *context)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(ebs_mark));
    uint32_t first = ebs_segment_before(result, from_ns);
    for (uint32_t segment = first; segment < result->file->segments->len; segment++) {
        if (segment != first && !segment_touches(result, segment, 0, to_ns))
            continue;
        g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
        EBS_EACH(const ebs_chunk, chunk, chunks) {
            bool wanted = chunk->kind == EBS_CHUNK_MARKS
                              ? chunk->first_ns < to_ns
                              : chunk->kind == EBS_CHUNK_OPEN_REGIONS && segment == first;
            if (!wanted || !read_marks(result, chunk, &unpacker, marks))
                continue;
            EBS_EACH(const ebs_mark, mark, marks)
                if (mark->time_ns < to_ns)
                    visit(context, mark);
        }
    }
}

void ebs_result_scan_counts(ebs_result *result, int64_t from_ns, int64_t to_ns,
                            ebs_count_visitor visit, void *context)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_count));
    for (uint32_t segment = 0; segment < result->file->segments->len; segment++) {
        if (!segment_touches(result, segment, from_ns, to_ns))
            continue;
        g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
        EBS_EACH(const ebs_chunk, chunk, chunks) {
            if (chunk->kind != EBS_CHUNK_COUNTS ||
                !touches(chunk->first_ns, chunk->last_ns, from_ns, to_ns) ||
                !read_counts(result, chunk, &unpacker, counts))
                continue;
            EBS_EACH(const ebs_recorded_count, count, counts)
                if (touches(count->start_ns, count->end_ns, from_ns, to_ns))
                    visit(context, count);
        }
    }
}

void ebs_result_check_records(ebs_result *result)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) transitions = g_array_new(FALSE, FALSE, sizeof(ebs_transition));
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(ebs_mark));
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_count));
    for (uint32_t segment = 0; segment < result->file->segments->len; segment++) {
        ebs_segment_load(result, segment);
        g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
        EBS_EACH(const ebs_chunk, chunk, chunks) {
            if (chunk->kind == EBS_CHUNK_MARKS || chunk->kind == EBS_CHUNK_OPEN_REGIONS)
                read_marks(result, chunk, &unpacker, marks);
            else if (chunk->kind == EBS_CHUNK_COUNTS)
                read_counts(result, chunk, &unpacker, counts);
            else if ((chunk->kind == EBS_CHUNK_SWITCHES || chunk->kind == EBS_CHUNK_STATES) &&
                     !ebs_switches_decode(result, chunk, &unpacker, transitions))
                ebs_file_skip_chunk(result, chunk);
        }
    }
}
