#include "result/loader.h"

#include "base/each.h"
#include "base/search.h"
#include "result/tables.h"

struct ebs_segment_watch {
    GPtrArray *watches;
    void (*ends)(void *context);
    void *context;
};

ebs_segment_watch *ebs_result_watch_segments(const ebs_result *result, void (*ends)(void *context),
                                             void *context)
{
    ebs_segment_watch *watch = g_new(ebs_segment_watch, 1);
    *watch = (ebs_segment_watch){g_ptr_array_ref(result->file->watches), ends, context};
    g_ptr_array_add(watch->watches, watch);
    return watch;
}

void ebs_segment_watch_free(ebs_segment_watch *watch)
{
    if (!watch)
        return;
    g_ptr_array_remove(watch->watches, watch);
    g_ptr_array_unref(watch->watches);
    g_free(watch);
}

const GArray *ebs_result_segments(const ebs_result *result)
{
    return result->file->segments;
}

bool ebs_result_pass_over_stacks(ebs_result *result, bool pass_over)
{
    bool before = result->file->without_stacks;
    result->file->without_stacks = pass_over;
    return before;
}

uint32_t ebs_segment_before(const ebs_result *result, int64_t time_ns)
{
    size_t begun = EBS_COUNT_LEADING(i, result->file->segments->len,
                                     ebs_file_segment(result, i)->begins_ns < time_ns);
    return begun ? (uint32_t)begun - 1 : 0;
}

/* A damaged header hides the rest of its segment. */
static void skip_rest(ebs_result *result, const ebs_segment *segment, uint64_t offset,
                      int64_t read_ns)
{
    ebs_chunk rest = {.kind = EBS_CHUNK_TABLES,
                      .first_ns = read_ns,
                      .last_ns = MAX(read_ns, segment->last_ns),
                      .offset = offset};
    ebs_file_skip_chunk(result, &rest);
    if (!result->setup->has_switches)
        return;
    /* No chunk is at this offset, so a scan of the switches takes it for a damaged one. */
    rest.kind = EBS_CHUNK_SWITCHES;
    rest.raw_size = 1;
    g_array_append_val(result->file->chunks, rest);
}

GArray *ebs_segment_chunks(ebs_result *result, uint32_t index)
{
    struct ebs_result_file *file = result->file;
    if (file->listed == index)
        return g_array_ref(file->chunks);
    g_clear_pointer(&file->chunks, g_array_unref);
    file->chunks = g_array_new(FALSE, FALSE, sizeof(ebs_chunk));
    file->listed = index;
    const ebs_segment *segment = ebs_file_segment(result, index);
    int64_t read_ns = segment->begins_ns;
    ebs_chunk chunk;
    for (uint64_t offset = segment->start; offset < segment->end; offset = ebs_chunk_end(&chunk)) {
        if (ebs_read_chunk_header(file->input, segment->end, offset, &chunk) != EBS_CHUNK_WHOLE) {
            skip_rest(result, segment, offset, read_ns);
            break;
        }
        if (chunk.kind == EBS_CHUNK_SWITCHES || chunk.kind == EBS_CHUNK_SAMPLES)
            read_ns = MAX(read_ns, chunk.first_ns);
        g_array_append_val(file->chunks, chunk);
    }
    return g_array_ref(file->chunks);
}

void ebs_segment_begin_loading(ebs_result *result, uint32_t segment)
{
    const GPtrArray *watches = result->file->watches;
    for (guint i = watches->len; i-- > 0;) {
        const ebs_segment_watch *watch = watches->pdata[i];
        watch->ends(watch->context);
    }
    ebs_code_forget(result);
    ebs_addresses_forget(result);
    result->file->loaded = segment;
}

void ebs_segment_finish_loading(ebs_result *result)
{
    const GArray *renamings = ebs_file_segment(result, result->file->loaded)->renamings;
    if (renamings)
        EBS_EACH(const ebs_renaming, renaming, renamings)
            ebs_code_rename(result, renaming);
    ebs_addresses_sort(result);
}

void ebs_segment_load(ebs_result *result, uint32_t segment)
{
    if (result->file->without_stacks || result->file->loaded == segment)
        return;
    ebs_segment_begin_loading(result, segment);
    g_autoptr(GArray) chunks = ebs_segment_chunks(result, segment);
    g_auto(ebs_unpacker) unpacker = {0};
    EBS_EACH(const ebs_chunk, chunk, chunks) {
        if (chunk->kind != EBS_CHUNK_TABLES && chunk->kind != EBS_CHUNK_OPENING)
            continue;
        /* Later tables build on these. Records that need them will be found unsound. */
        if (!ebs_unpacker_open(&unpacker, result->file->input, chunk) ||
            !ebs_code_decode(result, unpacker.columns) ||
            !ebs_addresses_decode(result, unpacker.columns)) {
            ebs_file_skip_chunk(result, chunk);
            break;
        }
    }
    ebs_segment_finish_loading(result);
}
