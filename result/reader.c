#include "result/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/strangers.h"
#include "base/units.h"
#include "result/codecs.h"
#include "result/stand_ins.h"

static GArray *new_array(size_t element_size)
{
    return g_array_new(FALSE, TRUE, (guint)element_size);
}

static ebs_result *result_new(const char *path)
{
    ebs_result *result = g_new0(ebs_result, 1);
    result->path = g_strdup(path);
    result->warnings = ebs_notices_new();
    result->notices = ebs_notices_new();
    result->modules = new_array(sizeof(ebs_module));
    result->functions = new_array(sizeof(ebs_function));
    result->frames = new_array(sizeof(ebs_frame));
    result->stacks = new_array(sizeof(ebs_stack_node));
    result->threads = new_array(sizeof(ebs_thread));
    result->windows = new_array(sizeof(ebs_window));
    result->gaps = new_array(sizeof(ebs_gap));
    result->periods = new_array(sizeof(ebs_period_change));
    for (int i = 0; i < EBS_MAX_EVENTS; i++)
        result->totals.events[i].running_fraction = 1;
    for (int root = 0; root < EBS_ROOT_COUNT; root++)
        g_array_append_val(result->stacks, ((ebs_stack_node){EBS_NONE, EBS_NONE}));

    struct ebs_result_file *file = result->file = g_new0(struct ebs_result_file, 1);
    file->fd = -1;
    file->watches = g_ptr_array_new();
    file->strings = g_string_chunk_new(16384);
    file->sample_chunks = new_array(sizeof(ebs_chunk));
    file->switch_chunks = new_array(sizeof(ebs_chunk));
    file->depths = g_array_set_size(new_array(sizeof(uint16_t)), EBS_ROOT_COUNT);
    return result;
}

void ebs_result_free(ebs_result *result)
{
    if (!result)
        return;
    struct ebs_result_file *file = result->file;
    GArray *arrays[] = {result->modules,     result->functions,   result->frames, result->stacks,
                        result->threads,     result->windows,     result->gaps,   result->periods,
                        file->sample_chunks, file->switch_chunks, file->depths};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(file->watches);
    ebs_close(&file->fd);
    g_string_chunk_free(file->strings);
    g_free(file);
    g_ptr_array_unref(result->warnings);
    g_ptr_array_unref(result->notices);
    ebs_setup_free(result->setup);
    g_free(result->path);
    g_free(result);
}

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

static void mark_cpus(const GArray *cpus, bool *marks)
{
    for (guint i = 0; i < cpus->len; i++)
        marks[g_array_index(cpus, int, i)] = true;
}

/* To open anything else could block, or set off a device. */
static ebs_error *open_regular(const char *path, int *fd, struct stat *status)
{
    if ((*fd = ebs_stand_in_open(path)) >= 0 && fstat(*fd, status) == 0)
        return NULL;
    ebs_autoclose int located = open(path, O_PATH | O_CLOEXEC);
    if (located < 0 || fstat(located, status) != 0)
        return ebs_error_errno(errno, "cannot open %s", path);
    if (!S_ISREG(status->st_mode))
        return ebs_error_failed("%s is not an ebs result, since it is not a regular file; name a "
                                "file that 'ebs run' wrote",
                                path);
    *fd = ebs_reopen(located, O_RDONLY | O_NONBLOCK);
    if (*fd < 0 && errno == ENOENT) /* /proc is not mounted */
        *fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? ebs_error_errno(errno, "cannot open %s", path) : NULL;
}

/* Leaves `chunk` at the setup. */
static ebs_error *read_setup(ebs_result *result, ebs_unpacker *unpacker, ebs_chunk *chunk)
{
    struct stat status = {0};
    EBS_TRY(open_regular(result->path, &result->file->fd, &status));
    int fd = result->file->fd;
    result->file_size = (uint64_t)status.st_size;
    EBS_TRY(ebs_read_file_header(fd, result->path, &result->format_version));
    if (ebs_read_chunk_header(fd, result->file_size, EBS_FILE_HEADER_SIZE, chunk) ==
            EBS_CHUNK_WHOLE &&
        chunk->kind == EBS_CHUNK_SETUP && ebs_unpacker_open(unpacker, fd, chunk))
        result->setup = ebs_setup_decode(unpacker);
    if (!result->setup)
        return ebs_error_failed("%s is cut short or damaged at its very start, so nothing in it "
                                "can be read; copy or record it again",
                                result->path);
    mark_cpus(result->setup->online_cpus, result->file->online);
    mark_cpus(result->setup->cpus, result->file->masked);
    return NULL;
}

ebs_error *ebs_result_peek(const char *path, ebs_setup **setup)
{
    g_autoptr(ebs_result) result = result_new(path);
    g_auto(ebs_unpacker) unpacker = {0};
    ebs_chunk chunk;
    EBS_TRY(read_setup(result, &unpacker, &chunk));
    *setup = g_steal_pointer(&result->setup);
    return NULL;
}

static int compare_gaps(const void *a, const void *b)
{
    int64_t first = ((const ebs_gap *)a)->start_ns, second = ((const ebs_gap *)b)->start_ns;
    return (first > second) - (first < second);
}

/* Every scan meets a damaged chunk anew, but it is one gap. */
static void mark_switches_lost(ebs_result *result, int64_t start_ns, int64_t end_ns)
{
    EBS_EACH(const ebs_gap, gap, result->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && !gap->records && gap->start_ns == start_ns &&
            gap->end_ns == end_ns)
            return;
    const GArray *cpus = result->setup->online_cpus;
    for (guint i = 0; i < cpus->len; i++) {
        ebs_gap gap = {EBS_LOST_SWITCHES, g_array_index(cpus, int, i), start_ns, end_ns, 0};
        g_array_append_val(result->gaps, gap);
    }
    g_array_sort(result->gaps, compare_gaps);
}

void ebs_result_skip_chunk(ebs_result *result, const ebs_chunk *chunk)
{
    if (chunk->kind == EBS_CHUNK_SWITCHES)
        mark_switches_lost(result, chunk->first_ns, chunk->last_ns);
    result->complete = false;
    ebs_notice(
        result->warnings,
        "the result is incomplete: its %s from %.3f s to %.3f s are damaged (at byte %" PRIu64
        ") and were skipped",
        chunk->kind == EBS_CHUNK_SAMPLES ? "samples" : "switches", ebs_seconds(chunk->first_ns),
        ebs_seconds(chunk->last_ns), chunk->offset);
}

/* Loads the tables and lists the other chunks. Later tables build on earlier ones, so damage to
 * them, or to a chunk's header, ends the readable part. */
static void read_chunks(ebs_result *result, ebs_unpacker *unpacker, uint64_t offset)
{
    struct ebs_result_file *file = result->file;
    ebs_chunk_state state = EBS_CHUNK_WHOLE;
    int64_t batch_start_ns = 0;
    while (offset < result->file_size && state == EBS_CHUNK_WHOLE) {
        ebs_chunk chunk;
        state = ebs_read_chunk_header(file->fd, result->file_size, offset, &chunk);
        if (state != EBS_CHUNK_WHOLE)
            break;
        if (chunk.kind == EBS_CHUNK_TABLES) {
            batch_start_ns = result->totals.time_ns;
            if (!ebs_unpacker_open(unpacker, file->fd, &chunk) ||
                !ebs_tables_decode(result, unpacker)) {
                state = EBS_CHUNK_DAMAGED;
                break;
            }
        } else if (chunk.kind == EBS_CHUNK_SAMPLES) {
            g_array_append_val(file->sample_chunks, chunk);
        } else if (chunk.kind == EBS_CHUNK_SWITCHES || chunk.kind == EBS_CHUNK_STATES) {
            g_array_append_val(file->switch_chunks, chunk);
            file->switches_follow &= chunk.kind != EBS_CHUNK_SWITCHES;
        }
        offset = ebs_chunk_end(&chunk);
    }
    if (file->switches_follow)
        mark_switches_lost(result, batch_start_ns, result->totals.time_ns);

    ebs_stop_reason reason = result->totals.stop_reason;
    result->complete = reason != EBS_STOP_NOT_YET && reason != EBS_STOP_ERROR;
    double until = ebs_seconds(result->totals.time_ns);
    if (reason == EBS_STOP_ERROR)
        ebs_notice(result->warnings, "the result is incomplete: ebs failed at %.3f s", until);
    else if (!result->complete && state == EBS_CHUNK_DAMAGED)
        ebs_notice(result->warnings,
                   "the result is incomplete: it is damaged at byte %" PRIu64
                   ", and is read up to %.3f s",
                   offset, until);
    else if (!result->complete)
        ebs_notice(result->warnings,
                   "the result is incomplete: it ends at %.3f s; ebs is still recording, was "
                   "killed or ran out of disk, or the file was cut",
                   until);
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

/* Makes the totals those of the samples as they are read: scaled, and without any that are gone. */
static void recount(ebs_result *result)
{
    result->totals.samples = result->totals.complete_stacks = 0;
    for (guint i = 0; i < result->setup->events->len; i++)
        result->totals.events[i].samples = result->totals.events[i].estimated = 0;
    ebs_result_scan_samples(result, 0, INT64_MAX, count_sample, result);
}

static bool is_multiplexed(const ebs_result *result)
{
    for (guint i = 0; i < result->setup->events->len; i++)
        if (result->totals.events[i].running_fraction < 1)
            return true;
    return false;
}

ebs_error *ebs_result_open(const char *path, ebs_result **out)
{
    g_autoptr(ebs_result) result = result_new(path);
    g_auto(ebs_unpacker) unpacker = {0};
    ebs_chunk setup = {0};
    EBS_TRY(read_setup(result, &unpacker, &setup));
    read_chunks(result, &unpacker, ebs_chunk_end(&setup));
    label_threads(result);
    g_array_sort(result->gaps, compare_gaps);
    const GArray *windows = result->windows;
    if (windows->len) {
        result->sampling_start_ns = g_array_index(windows, ebs_window, 0).start_ns;
        result->sampling_end_ns = g_array_index(windows, ebs_window, windows->len - 1).end_ns;
    }
    if (!result->complete || is_multiplexed(result))
        recount(result);
    *out = g_steal_pointer(&result);
    return NULL;
}

void ebs_result_verify(ebs_result *result)
{
    recount(result);
    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) transitions = new_array(sizeof(ebs_transition));
    EBS_EACH(const ebs_chunk, chunk, result->file->switch_chunks)
        if (!ebs_switches_decode(result, chunk, &unpacker, transitions))
            ebs_result_skip_chunk(result, chunk);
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
