#include "result/wakes.h"

#include "result/loader.h"
#include "result/records.h"

static bool visit_back(const GArray *transitions, int64_t to_ns, ebs_wake_visitor visit,
                       void *context)
{
    for (guint i = transitions->len; i-- > 0;) {
        const ebs_transition *transition = &g_array_index(transitions, ebs_transition, i);
        if (transition->kind == EBS_WOKEN && transition->time_ns <= to_ns &&
            !visit(context, transition))
            return false;
    }
    return true;
}

void ebs_result_scan_wakes_back(ebs_result *result, int64_t to_ns, ebs_wake_visitor visit,
                                void *context)
{
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) transitions = g_array_new(FALSE, FALSE, sizeof(ebs_transition));
    bool passed_over = ebs_result_pass_over_stacks(result, true), goes_on = true;
    for (uint32_t segment = result->file->segments->len; goes_on && segment-- > 0;) {
        if (ebs_file_segment(result, segment)->first_ns > to_ns)
            continue;
        g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
        for (guint i = chunks->len; goes_on && i-- > 0;) {
            const ebs_chunk *chunk = &g_array_index(chunks, ebs_chunk, i);
            if (chunk->kind != EBS_CHUNK_SWITCHES || chunk->first_ns > to_ns)
                continue;
            if (ebs_switches_decode(result, chunk, &unpacker, transitions))
                goes_on = visit_back(transitions, to_ns, visit, context);
            else
                ebs_file_skip_chunk(result, chunk);
        }
    }
    ebs_result_pass_over_stacks(result, passed_over);
}
