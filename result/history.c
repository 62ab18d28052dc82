/* What holds for the whole run, in the tables chunks: totals, modules, threads and so on. */
#include <inttypes.h>

#include "base/each.h"
#include "base/units.h"
#include "result/tables.h"

#define FRACTION_UNIT 1e9

/* A day of compiler runs has far more. Those that follow are taken as not known. */
#define MOST_COMMAND_LINE_BYTES (8 * EBS_MIB)

void ebs_put_totals(ebs_column *column, bool switches_follow, const ebs_totals *totals,
                    size_t event_count)
{
    ebs_put(column, switches_follow);
    ebs_put_time(column, totals->time_ns);
    ebs_put(column, totals->stop_reason);
    ebs_put(column, totals->complete_stacks);
    ebs_put(column, totals->lost);
    ebs_put(column, totals->lost_samples);
    ebs_put(column, totals->stolen_ns);
    for (const ebs_event_totals *event = totals->events; event < totals->events + event_count;
         event++) {
        ebs_put(column, event->samples);
        ebs_put(column, event->estimated);
        ebs_put(column, event->counted);
        ebs_put(column, event->lost);
        ebs_put(column, event->throttles);
        ebs_put(column, event->throttled_ns);
        ebs_put(column, event->sample_after);
        ebs_put(column, (uint64_t)((1 - CLAMP(event->running_fraction, 0, 1)) * FRACTION_UNIT));
    }
}

static void get_totals(ebs_cursor *cursor, ebs_totals *totals, size_t event_count)
{
    totals->time_ns = ebs_get_time(cursor);
    totals->stop_reason = (ebs_stop_reason)ebs_get_below(cursor, EBS_STOP_ROTATION + 1);
    totals->complete_stacks = ebs_get(cursor);
    totals->lost = ebs_get(cursor);
    totals->lost_samples = ebs_get(cursor);
    totals->stolen_ns = ebs_get_below(cursor, INT64_MAX);
    totals->samples = 0;
    for (ebs_event_totals *event = totals->events; event < totals->events + event_count; event++) {
        event->samples = ebs_get(cursor);
        event->estimated = ebs_get(cursor);
        event->counted = ebs_get(cursor);
        event->lost = ebs_get(cursor);
        event->throttles = ebs_get(cursor);
        event->throttled_ns = ebs_get_below(cursor, INT64_MAX);
        event->sample_after = ebs_get(cursor);
        event->running_fraction =
            1 - (double)ebs_get_below(cursor, (uint64_t)FRACTION_UNIT + 1) / FRACTION_UNIT;
        totals->samples += event->samples;
    }
}

void ebs_put_module(ebs_column *column, const ebs_module *module)
{
    ebs_put(column, module->kind);
    ebs_put_text(column, module->path);
    ebs_put_text(column, module->build_id);
    ebs_put(column, module->size);
    ebs_put_signed(column, module->mtime_ns);
}

void ebs_put_renaming(ebs_column *column, uint32_t segments_back, const ebs_renaming *renaming)
{
    ebs_put(column, segments_back);
    ebs_put(column, renaming->frame);
    ebs_put(column, renaming->start);
    ebs_put_text(column, renaming->name);
    ebs_put_text(column, renaming->file);
    ebs_put(column, renaming->line);
}

enum {
    IS_FOREIGN = 1 << 0,
    HAS_COMMAND_LINE = 1 << 1,
    HAS_CGROUP = 1 << 2
};

static unsigned put_if_changed(ebs_column *column, const char *text, const char *before,
                               unsigned flag)
{
    if (!text || !g_strcmp0(text, before))
        return 0;
    ebs_put_text(column, text);
    return flag;
}

/* A build's threads are born in order, and their differences are far shorter than their numbers. */
static bool can_follow(const ebs_thread *thread, const ebs_thread *last)
{
    return thread->start_ns >= last->start_ns && thread->id >= last->id &&
           thread->tid >= last->tid &&
           (thread->end_ns == EBS_NO_TIME || thread->end_ns >= thread->start_ns);
}

void ebs_put_thread(ebs_column *columns, const ebs_thread *thread, const ebs_thread *before,
                    ebs_thread *last_born)
{
    ebs_column *column = &columns[EBS_COLUMN_THREADS], *texts = &columns[EBS_COLUMN_THREAD_TEXTS];
    unsigned flags = thread->foreign ? IS_FOREIGN : 0;
    flags |= put_if_changed(texts, thread->command_line, before ? before->command_line : NULL,
                            HAS_COMMAND_LINE);
    flags |= put_if_changed(texts, thread->cgroup, before ? before->cgroup : NULL, HAS_CGROUP);
    bool follows = last_born && can_follow(thread, last_born);
    int64_t start = thread->start_ns / EBS_TICK;
    if (last_born)
        ebs_put(&columns[EBS_COLUMN_THREAD_STEPS],
                follows ? (uint64_t)(start - last_born->start_ns / EBS_TICK) + 1 : 0);
    ebs_put(column, thread->id - (follows ? last_born->id : 0));
    ebs_put(column, (uint32_t)(thread->tid - (follows ? last_born->tid : 0)));
    ebs_put_signed(column, (int64_t)thread->tid - thread->pid);
    ebs_put_signed(column, (int64_t)thread->id - thread->process);
    ebs_put_id(column, thread->parent);
    ebs_put_text(column, thread->name);
    ebs_put_signed(column, thread->priority);
    ebs_put(column, flags);
    if (follows) {
        bool ended = thread->end_ns != EBS_NO_TIME;
        ebs_put_time(&columns[EBS_COLUMN_THREAD_STEPS],
                     ended ? thread->end_ns - start * EBS_TICK : EBS_NO_TIME);
    } else {
        ebs_put_time(column, thread->start_ns);
        ebs_put_time(column, thread->end_ns);
    }
    ebs_put_time(column, thread->unrecorded_cpu_ns);
    if (last_born && thread->start_ns != EBS_NO_TIME)
        *last_born = (ebs_thread){
            .id = thread->id, .tid = thread->tid, .start_ns = MAX(thread->start_ns, 0)};
}

void ebs_history_encode(const ebs_batch *batch, ebs_column *columns)
{
    EBS_EACH(ebs_window, window, batch->windows) {
        ebs_put_time(&columns[EBS_COLUMN_WINDOWS], window->start_ns);
        ebs_put_time(&columns[EBS_COLUMN_WINDOWS], window->end_ns);
    }
    EBS_EACH(ebs_gap, gap, batch->gaps) {
        ebs_put(&columns[EBS_COLUMN_GAPS], gap->kind);
        ebs_put_cpu(&columns[EBS_COLUMN_GAPS], gap->cpu);
        ebs_put_time(&columns[EBS_COLUMN_GAPS], gap->start_ns);
        ebs_put_time(&columns[EBS_COLUMN_GAPS], gap->end_ns);
        ebs_put(&columns[EBS_COLUMN_GAPS], gap->records);
    }
    EBS_EACH(ebs_period_change, change, batch->periods) {
        ebs_put(&columns[EBS_COLUMN_PERIODS], change->event);
        ebs_put_time(&columns[EBS_COLUMN_PERIODS], change->time_ns);
        ebs_put(&columns[EBS_COLUMN_PERIODS], change->sample_after);
    }
    for (guint i = 0; i < batch->notices->len; i++)
        ebs_put_text(&columns[EBS_COLUMN_NOTICES], g_array_index(batch->notices, const char *, i));
}

/* Each get_* below adds an entry only after all of it has been read and checked. */

/* Returns a text that is the same for modules that are. */
static char *read_module(ebs_cursor *cursor, ebs_module *module)
{
    uint64_t kind = ebs_get(cursor);
    *module = (ebs_module){.kind = (ebs_module_kind)MIN(kind, EBS_MODULE_UNKNOWN)};
    module->path = ebs_get_text(cursor);
    module->build_id = ebs_get_text(cursor);
    module->size = ebs_get(cursor);
    module->mtime_ns = ebs_get_signed(cursor);
    if (module->build_id[strspn(module->build_id, "0123456789abcdef")])
        ebs_cursor_fail(cursor);
    return g_strdup_printf("%d %s %" PRIx64 " %" PRId64 " %s", module->kind, module->build_id,
                           module->size, module->mtime_ns, module->path);
}

static void get_module(ebs_result *result, ebs_cursor *columns)
{
    ebs_module module;
    g_autofree char *identity = read_module(&columns[EBS_COLUMN_MODULES], &module);
    if (*columns->broken || g_hash_table_contains(result->file->module_ids, identity))
        return;
    module.path = ebs_file_text(result, module.path);
    module.build_id = ebs_file_text(result, module.build_id);
    const char *slash = strrchr(module.path, '/');
    module.name = slash ? slash + 1 : module.path;
    g_hash_table_insert(result->file->module_ids, g_steal_pointer(&identity),
                        GUINT_TO_POINTER(result->modules->len));
    g_array_append_val(result->modules, module);
}

uint32_t ebs_get_known_module(const ebs_result *result, ebs_cursor *cursor)
{
    ebs_module module;
    g_autofree char *identity = read_module(cursor, &module);
    void *id;
    if (g_hash_table_lookup_extended(result->file->module_ids, identity, NULL, &id))
        return GPOINTER_TO_UINT(id);
    ebs_cursor_fail(cursor);
    return EBS_NONE;
}

static const char *keep_command_line(ebs_result *result, const char *text)
{
    result->file->command_line_bytes += strlen(text) + 1;
    return result->file->command_line_bytes <= MOST_COMMAND_LINE_BYTES
               ? g_string_chunk_insert(result->file->strings, text)
               : NULL;
}

static void get_lifetime(ebs_cursor *columns, uint64_t step, const ebs_thread *last_born,
                         ebs_thread *thread)
{
    ebs_cursor *cursor = &columns[step ? EBS_COLUMN_THREAD_STEPS : EBS_COLUMN_THREADS];
    if (!step) {
        thread->start_ns = ebs_get_optional_time(cursor);
        thread->end_ns = ebs_get_optional_time(cursor);
        return;
    }
    uint64_t start = (uint64_t)last_born->start_ns / EBS_TICK + MIN(step - 1, EBS_MOST_TICKS);
    uint64_t length = ebs_get_below(cursor, EBS_MOST_TICKS);
    if (start + length >= EBS_MOST_TICKS)
        start = length = ebs_cursor_fail(cursor);
    thread->start_ns = (int64_t)start * EBS_TICK;
    thread->end_ns = length ? (int64_t)(start + length - 1) * EBS_TICK : EBS_NO_TIME;
}

/* `last_born` has the file's own ID. */
static void get_thread(ebs_result *result, ebs_cursor *columns, ebs_thread *last_born)
{
    const struct ebs_result_file *file = result->file;
    ebs_cursor *cursor = &columns[EBS_COLUMN_THREADS], *texts = &columns[EBS_COLUMN_THREAD_TEXTS];
    uint64_t next =
        (uint64_t)file->first_new_thread + result->threads->len - file->carried_threads->len;
    uint64_t step = ebs_get_trimmed(&columns[EBS_COLUMN_THREAD_STEPS]);
    uint32_t first_id = step ? last_born->id : 0, first_tid = step ? (uint32_t)last_born->tid : 0;
    uint32_t id =
        first_id + (uint32_t)ebs_get_below(cursor, MIN(next + 1, EBS_OTHER_NAMESPACE) - first_id);
    ebs_thread thread = {.id = id == next ? result->threads->len : ebs_file_thread(result, id)};
    thread.tid = (int32_t)(first_tid + ebs_get_below(cursor, INT32_MAX - first_tid));
    thread.pid = (int32_t)((uint32_t)thread.tid - (uint32_t)ebs_get_signed(cursor));
    uint32_t process = id - (uint32_t)ebs_get_signed(cursor), parent = ebs_get_id(cursor, id);
    thread.name = ebs_file_text(result, ebs_get_text(cursor));
    thread.priority = (int)ebs_get_signed(cursor);
    uint64_t flags = ebs_get(cursor);
    thread.foreign = flags & IS_FOREIGN;
    get_lifetime(columns, step, last_born, &thread);
    if (thread.start_ns != EBS_NO_TIME)
        *last_born = (ebs_thread){.id = id, .tid = thread.tid, .start_ns = thread.start_ns};
    thread.unrecorded_cpu_ns = ebs_get_time(cursor);
    const char *command_line = flags & HAS_COMMAND_LINE ? ebs_get_text(texts) : NULL;
    const char *cgroup = flags & HAS_CGROUP ? ebs_get_text(texts) : NULL;
    if (thread.pid < 0 || (process >= next && process != id) ||
        (!ebs_is_thread_id(parent) && parent != EBS_NONE))
        ebs_cursor_fail(cursor);
    if (*cursor->broken || thread.id == EBS_NONE) /* it ended in a segment that was dropped */
        return;

    g_array_set_size(result->threads, MAX(result->threads->len, thread.id + 1));
    ebs_thread *entry = &g_array_index(result->threads, ebs_thread, thread.id);
    thread.process = ebs_file_thread(result, process);
    if (thread.process == EBS_NONE)
        thread.process = thread.id;
    thread.parent = parent == EBS_NONE ? EBS_NONE : ebs_file_thread(result, parent);
    thread.command_line = command_line && g_strcmp0(command_line, entry->command_line)
                              ? keep_command_line(result, command_line)
                              : entry->command_line;
    thread.cgroup = cgroup ? ebs_file_text(result, cgroup) : entry->cgroup;
    *entry = thread;
}

static void get_threads(ebs_result *result, ebs_cursor *columns)
{
    ebs_thread last_born = {0};
    while (ebs_cursor_has_more(&columns[EBS_COLUMN_THREADS]))
        get_thread(result, columns, &last_born);
}

static void get_window(ebs_result *result, ebs_cursor *columns)
{
    ebs_window window = {.start_ns = ebs_get_time(&columns[EBS_COLUMN_WINDOWS])};
    window.end_ns = ebs_get_time(&columns[EBS_COLUMN_WINDOWS]);
    GArray *windows = result->windows;
    ebs_window *last = windows->len ? &g_array_index(windows, ebs_window, windows->len - 1) : NULL;
    bool extends_last = last && last->start_ns == window.start_ns;
    if (window.end_ns < window.start_ns ||
        (last && !extends_last && window.start_ns < last->end_ns))
        ebs_cursor_fail(columns);
    if (*columns->broken)
        return;
    if (extends_last)
        *last = window;
    else
        g_array_append_val(windows, window);
}

static void get_gap(ebs_result *result, ebs_cursor *columns)
{
    ebs_cursor *cursor = &columns[EBS_COLUMN_GAPS];
    uint64_t kind = ebs_get(cursor);
    ebs_gap gap = {.kind = (ebs_gap_kind)kind, .cpu = ebs_get_cpu(cursor)};
    gap.start_ns = ebs_get_time(cursor);
    gap.end_ns = ebs_get_time(cursor);
    gap.records = ebs_get(cursor);
    if (gap.end_ns < gap.start_ns || (gap.cpu >= 0 && !result->file->online[gap.cpu]))
        ebs_cursor_fail(cursor);
    if (!*cursor->broken && kind <= EBS_LOST_MARKS)
        g_array_append_val(result->gaps, gap);
}

static void get_period(ebs_result *result, ebs_cursor *columns)
{
    ebs_period_change change = {
        .event = (uint32_t)ebs_get_below(&columns[EBS_COLUMN_PERIODS], result->setup->events->len)};
    change.time_ns = ebs_get_time(&columns[EBS_COLUMN_PERIODS]);
    change.sample_after = ebs_get(&columns[EBS_COLUMN_PERIODS]);
    if (!*columns->broken)
        g_array_append_val(result->periods, change);
}

static void get_notice(ebs_result *result, ebs_cursor *columns)
{
    const char *text = ebs_get_text(&columns[EBS_COLUMN_NOTICES]);
    if (!*columns->broken)
        g_ptr_array_add(result->notices, g_strdup(text));
}

static void get_renaming(ebs_result *result, ebs_cursor *columns)
{
    ebs_cursor *cursor = &columns[EBS_COLUMN_RENAMINGS];
    uint64_t segments_back = ebs_get(cursor);
    ebs_renaming renaming = {.frame = (uint32_t)ebs_get_below(cursor, EBS_NONE)};
    renaming.start = ebs_get(cursor);
    renaming.name = ebs_file_text(result, ebs_get_text(cursor));
    const char *source = ebs_get_text(cursor);
    renaming.file = *source ? ebs_file_text(result, source) : NULL;
    renaming.line = (uint32_t)ebs_get(cursor);
    uint32_t count = result->file->segments->len;
    if (*cursor->broken || segments_back >= count) /* its segment was dropped */
        return;
    ebs_segment *segment = ebs_file_segment(result, count - 1 - (uint32_t)segments_back);
    if (!segment->renamings)
        segment->renamings = g_array_new(FALSE, FALSE, sizeof(ebs_renaming));
    g_array_append_val(segment->renamings, renaming);
}

/* Stolen time is read once a second, and batches may be shorter than that. */
static void add_stolen_time(ebs_result *result, const ebs_totals *totals)
{
    GArray *all = result->stolen;
    if (totals->stolen_ns <= result->totals.stolen_ns)
        return;
    int64_t earliest_ns = all->len ? g_array_index(all, ebs_stolen_time, all->len - 1).end_ns : 0;
    int64_t start_ns = MAX(MIN(result->totals.time_ns, totals->time_ns - EBS_SECOND), earliest_ns);
    ebs_stolen_time stolen = {start_ns, totals->time_ns,
                              totals->stolen_ns - result->totals.stolen_ns};
    g_array_append_val(all, stolen);
}

bool ebs_history_decode(ebs_result *result, ebs_cursor *columns)
{
    static const struct {
        int column;
        void (*get)(ebs_result *result, ebs_cursor *columns);
    } tables[] = {
        {EBS_COLUMN_MODULES, get_module},     {EBS_COLUMN_THREADS, get_threads},
        {EBS_COLUMN_WINDOWS, get_window},     {EBS_COLUMN_GAPS, get_gap},
        {EBS_COLUMN_PERIODS, get_period},     {EBS_COLUMN_NOTICES, get_notice},
        {EBS_COLUMN_RENAMINGS, get_renaming},
    };
    ebs_cursor modules = columns[EBS_COLUMN_MODULES];
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        while (ebs_cursor_has_more(&columns[tables[i].column]))
            tables[i].get(result, columns);
    columns[EBS_COLUMN_MODULES] = modules;

    bool switches_follow = ebs_get(&columns[EBS_COLUMN_TOTALS]);
    ebs_totals totals = result->totals;
    get_totals(&columns[EBS_COLUMN_TOTALS], &totals, result->setup->events->len);
    if (*columns->broken || totals.time_ns < result->totals.time_ns)
        return false;
    add_stolen_time(result, &totals);
    result->totals = totals;
    result->file->switches_follow = switches_follow;
    return true;
}
