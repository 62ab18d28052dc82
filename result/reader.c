#include "result/reader.h"

#include "base/each.h"
#include "base/units.h"
#include "result/address_log.h"
#include "result/contents.h"
#include "result/scan.h"
#include "result/setup.h"
#include "result/tables.h"

#define LARGEST_SMALL_RESULT (32 * EBS_MIB)

static GArray *new_array(size_t element_size)
{
    return g_array_new(FALSE, FALSE, (guint)element_size);
}

/* What each copy of a result has for itself. */
static void make_own_parts(ebs_result *result)
{
    struct ebs_result_file *file = result->file;
    result->warnings = ebs_notices_new();
    result->functions = new_array(sizeof(ebs_function));
    result->frames = new_array(sizeof(ebs_frame));
    result->stacks = new_array(sizeof(ebs_stack_node));
    file->strings = g_string_chunk_new(16384);
    file->watches = g_ptr_array_new();
    file->listed = file->loaded = EBS_NONE;
    file->chunks = new_array(sizeof(ebs_chunk));
    file->modules = new_array(sizeof(uint32_t));
    file->last_starts = new_array(sizeof(uint64_t));
    file->depths = new_array(sizeof(uint16_t));
    file->paths = g_ptr_array_new();
    file->mappings = ebs_address_log_new();
    file->variables = new_array(sizeof(ebs_variable));
    ebs_code_forget(result);
}

static void free_own_parts(ebs_result *result)
{
    struct ebs_result_file *file = result->file;
    GArray *arrays[] = {result->functions, result->frames,  result->stacks,
                        result->gaps,      file->chunks,    file->modules,
                        file->depths,      file->variables, file->last_starts};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(result->warnings);
    g_string_chunk_free(file->strings);
    g_ptr_array_unref(file->watches);
    g_ptr_array_unref(file->paths);
    ebs_address_log_free(file->mappings);
}

static void clear_segment(void *data)
{
    g_clear_pointer(&((ebs_segment *)data)->renamings, g_array_unref);
}

static ebs_result *result_new(const char *path, ebs_input *input)
{
    ebs_result *result = g_new0(ebs_result, 1);
    result->path = g_strdup(path);
    result->notices = ebs_notices_new();
    result->modules = new_array(sizeof(ebs_module));
    result->threads = g_array_new(FALSE, TRUE, sizeof(ebs_thread));
    result->windows = new_array(sizeof(ebs_window));
    result->gaps = new_array(sizeof(ebs_gap));
    result->periods = new_array(sizeof(ebs_period_change));
    result->stolen = new_array(sizeof(ebs_stolen_time));
    for (int i = 0; i < EBS_MAX_EVENTS; i++)
        result->totals.events[i].running_fraction = 1;

    struct ebs_result_file *file = result->file = g_new0(struct ebs_result_file, 1);
    file->input = ebs_input_ref(input);
    file->segments = new_array(sizeof(ebs_segment));
    g_array_set_clear_func(file->segments, clear_segment);
    file->module_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    file->carried_threads = new_array(sizeof(uint32_t));
    make_own_parts(result);
    return result;
}

static void free_shared_parts(ebs_result *result)
{
    struct ebs_result_file *file = result->file;
    GArray *arrays[] = {result->modules, result->threads, result->windows,      result->periods,
                        result->stolen,  file->segments,  file->carried_threads};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(file->module_ids);
    ebs_input_rest(file->input);
    ebs_input_unref(file->input);
    g_ptr_array_unref(result->notices);
    ebs_setup_free(result->setup);
    g_free(result->path);
}

ebs_result *ebs_result_copy(ebs_result *original)
{
    ebs_result *copy = g_memdup2(original, sizeof *original);
    copy->file = g_memdup2(original->file, sizeof *original->file);
    copy->file->original = original;
    copy->gaps = g_array_copy(original->gaps);
    make_own_parts(copy);
    return copy;
}

void ebs_result_free(ebs_result *result)
{
    if (!result)
        return;
    ebs_result *original = result->file->original;
    if (original) {
        original->complete &= result->complete;
        original->still_recording &= result->still_recording;
        for (guint i = 0; i < result->warnings->len; i++)
            ebs_notice(original->warnings, "%s", (const char *)result->warnings->pdata[i]);
    } else {
        free_shared_parts(result);
    }
    free_own_parts(result);
    g_free(result->file);
    g_free(result);
}

static void mark_cpus(const GArray *cpus, bool *marks)
{
    for (guint i = 0; i < cpus->len; i++)
        marks[g_array_index(cpus, int, i)] = true;
}

/* Leaves `chunk` at the setup. */
static ebs_error *read_setup(ebs_result *result, ebs_unpacker *unpacker, ebs_chunk *chunk)
{
    ebs_input *input = result->file->input;
    result->file_size = ebs_input_size(input);
    result->file_count = ebs_input_file_count(input);
    EBS_TRY(ebs_read_file_header(input, result->path, &result->format_version));
    if (ebs_read_chunk_header(input, result->file_size, EBS_FILE_HEADER_SIZE, chunk) ==
            EBS_CHUNK_WHOLE &&
        chunk->kind == EBS_CHUNK_SETUP && ebs_unpacker_open(unpacker, input, chunk))
        result->setup = ebs_setup_decode(unpacker);
    if (!result->setup)
        return ebs_error_failed("%s is cut short or damaged at its very start, so nothing in it "
                                "can be read; copy or record it again",
                                result->path);
    mark_cpus(result->setup->online_cpus, result->file->online);
    mark_cpus(result->setup->cpus, result->file->masked);
    return NULL;
}

ebs_error *ebs_result_peek(const char *path, ebs_setup **setup, int64_t *begins_ns)
{
    g_autoptr(ebs_input) input = NULL;
    EBS_TRY(ebs_input_open(path, &input));
    g_autoptr(ebs_result) result = result_new(path, input);
    g_auto(ebs_unpacker) unpacker = {0};
    ebs_chunk chunk = {0};
    EBS_TRY(read_setup(result, &unpacker, &chunk));
    *setup = g_steal_pointer(&result->setup);
    bool has_header = ebs_read_chunk_header(input, result->file_size, ebs_chunk_end(&chunk),
                                            &chunk) == EBS_CHUNK_WHOLE &&
                      chunk.kind == EBS_CHUNK_SEGMENT;
    *begins_ns = has_header ? chunk.first_ns : 0;
    return NULL;
}

static void label_threads(ebs_result *result)
{
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL);
    /* Profiled threads count first, so that their labels do not depend on the neighbours. */
    for (int foreign = 0; foreign <= 1; foreign++) {
        for (guint id = 0; id < result->threads->len; id++) {
            ebs_thread *thread = &g_array_index(result->threads, ebs_thread, id);
            if (thread->foreign != foreign)
                continue;
            void *tid = GINT_TO_POINTER(thread->tid);
            unsigned use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, tid)) + 1;
            g_hash_table_insert(uses, tid, GUINT_TO_POINTER(use));
            char label[32];
            g_snprintf(label, sizeof label, "%d.%u", thread->tid, use);
            thread->label = g_string_chunk_insert(result->file->strings, label);
        }
    }
}

static uint32_t root_of(const ebs_result *result, uint32_t stack)
{
    while (stack >= EBS_ROOT_COUNT)
        stack = ebs_result_stack(result, stack)->parent;
    return stack;
}

static void count_sample(void *context, const ebs_sample *sample)
{
    ebs_result *result = context;
    result->totals.samples++;
    result->totals.complete_stacks += root_of(result, sample->stack) == EBS_ROOT_WHOLE;
    result->totals.events[sample->event].samples++;
    result->totals.events[sample->event].estimated += sample->weight;
}

bool ebs_result_is_small(const ebs_result *result)
{
    return result->file->segments->len <= 1 || result->file_size <= LARGEST_SMALL_RESULT;
}

/* Makes the totals those of the samples as they are read: scaled, and without any that are gone.
 * For the segments before `first`, it trusts `before`. */
static void recount(ebs_result *result, uint32_t first, const ebs_totals *before)
{
    ebs_totals *totals = &result->totals;
    totals->samples = before->samples;
    totals->complete_stacks = before->complete_stacks;
    for (guint i = 0; i < result->setup->events->len; i++) {
        double fraction = totals->events[i].running_fraction;
        uint64_t weights = before->events[i].estimated;
        totals->events[i].samples = before->events[i].samples;
        totals->events[i].estimated = fraction < 1 && fraction > 0
                                          ? (uint64_t)MIN((double)weights / fraction + 0.5, 0x1p63)
                                          : weights;
    }
    for (uint32_t segment = first; segment < result->file->segments->len; segment++)
        ebs_segment_scan_samples(result, segment, 0, INT64_MAX, count_sample, result);
}

static const ebs_totals nothing;

static bool is_multiplexed(const ebs_result *result)
{
    for (guint i = 0; i < result->setup->events->len; i++)
        if (result->totals.events[i].running_fraction < 1)
            return true;
    return false;
}

ebs_error *ebs_result_open(const char *path, ebs_result **out)
{
    g_autoptr(ebs_input) input = NULL;
    EBS_TRY(ebs_input_open(path, &input));
    return ebs_result_open_input(path, input, out);
}

ebs_error *ebs_result_open_input(const char *name, ebs_input *input, ebs_result **out)
{
    g_autoptr(ebs_result) result = result_new(name, input);
    g_auto(ebs_unpacker) unpacker = {0};
    ebs_chunk setup = {0};
    EBS_TRY(read_setup(result, &unpacker, &setup));
    ebs_totals before_last;
    ebs_read_contents(result, &unpacker, ebs_chunk_end(&setup), &before_last);
    label_threads(result);
    const GArray *windows = result->windows;
    if (windows->len) {
        result->sampling_start_ns = g_array_index(windows, ebs_window, 0).start_ns;
        result->sampling_end_ns = g_array_index(windows, ebs_window, windows->len - 1).end_ns;
    }
    if (!result->complete || is_multiplexed(result)) {
        if (ebs_result_is_small(result))
            recount(result, 0, &nothing);
        else
            recount(result, result->file->segments->len - 1, &before_last);
    }
    *out = g_steal_pointer(&result);
    return NULL;
}

void ebs_result_verify(ebs_result *result)
{
    recount(result, 0, &nothing);
    ebs_result_check_records(result);
}

size_t ebs_result_unfold(const ebs_result *result, uint32_t stack, uint32_t frames[EBS_MAX_DEPTH],
                         uint32_t *root)
{
    size_t depth = 0;
    for (; stack >= EBS_ROOT_COUNT; stack = ebs_result_stack(result, stack)->parent)
        frames[depth++] = ebs_result_stack(result, stack)->frame;
    *root = stack;
    return depth;
}
