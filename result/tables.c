/* The tables chunk: what a batch adds to each table, and the totals so far. */
#include <inttypes.h>

#include "base/each.h"
#include "result/codecs.h"

enum {
    TOTALS,
    MODULES,
    FUNCTIONS,
    FUNCTION_NAMES,
    FRAME_FUNCTIONS,
    FRAME_OFFSETS,
    LATE_NAMES,
    STACK_PARENTS,
    STACK_FRAMES,
    THREADS,
    WINDOWS,
    GAPS,
    PERIODS,
    NOTICES,
};

#define FRACTION_UNIT 1e9

/* Entries are mostly used first in the order of their IDs; 0 stands for the next unused one. */
static void put_reference(ebs_column *column, uint32_t id, uint32_t *used)
{
    ebs_put(column, id == *used ? 0 : (uint64_t)id + 1);
    *used = MAX(*used, id + 1);
}

static uint32_t get_reference(ebs_cursor *cursor, uint32_t count, uint32_t *used)
{
    uint64_t value = ebs_get(cursor), id = value ? value - 1 : *used;
    if (id >= count)
        return (uint32_t)ebs_cursor_fail(cursor);
    *used = MAX(*used, (uint32_t)id + 1);
    return (uint32_t)id;
}

static void put_totals(ebs_column *column, const ebs_totals *totals, size_t event_count)
{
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
    totals->stop_reason = (ebs_stop_reason)ebs_get_below(cursor, EBS_STOP_ERROR + 1);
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

static void put_code(ebs_tables_encoder *encoder, const ebs_batch *batch, ebs_column *columns)
{
    EBS_EACH(ebs_module, module, batch->modules) {
        ebs_put(&columns[MODULES], module->kind);
        ebs_put_text(&columns[MODULES], module->path);
        ebs_put_text(&columns[MODULES], module->build_id);
        ebs_put(&columns[MODULES], module->size);
        ebs_put_signed(&columns[MODULES], module->mtime_ns);
    }
    EBS_EACH(ebs_function, function, batch->functions) {
        ebs_put(&columns[FUNCTIONS], function->module);
        ebs_put(&columns[FUNCTIONS], function->start);
        ebs_put_text(&columns[FUNCTION_NAMES], function->named ? function->name : "");
        g_array_append_val(encoder->function_starts, function->start);
    }
    EBS_EACH(ebs_frame, frame, batch->frames) {
        put_reference(&columns[FRAME_FUNCTIONS], frame->function, &encoder->functions_used);
        ebs_put(&columns[FRAME_OFFSETS], frame->address - g_array_index(encoder->function_starts,
                                                                        uint64_t, frame->function));
    }
    EBS_EACH(ebs_late_name, late, batch->late_names) {
        ebs_put(&columns[LATE_NAMES], late->frame);
        ebs_put(&columns[LATE_NAMES], late->function);
    }
    EBS_EACH(ebs_stack_node, node, batch->stacks) {
        uint32_t distance = encoder->stack_count++ - node->parent;
        ebs_put(&columns[STACK_PARENTS],
                node->parent < EBS_ROOT_COUNT ? node->parent : EBS_ROOT_COUNT - 1 + distance);
        put_reference(&columns[STACK_FRAMES], node->frame, &encoder->frames_used);
    }
}

static void put_history(const ebs_batch *batch, ebs_column *columns)
{
    EBS_EACH(ebs_thread, thread, batch->threads) {
        ebs_put(&columns[THREADS], thread->id);
        ebs_put(&columns[THREADS], (uint32_t)thread->tid);
        ebs_put_signed(&columns[THREADS], (int64_t)thread->tid - thread->pid);
        ebs_put_signed(&columns[THREADS], (int64_t)thread->id - thread->process);
        ebs_put_id(&columns[THREADS], thread->parent);
        ebs_put_text(&columns[THREADS], thread->name);
        ebs_put_signed(&columns[THREADS], thread->priority);
        ebs_put(&columns[THREADS], thread->foreign);
        ebs_put_time(&columns[THREADS], thread->start_ns);
        ebs_put_time(&columns[THREADS], thread->end_ns);
        ebs_put_time(&columns[THREADS], thread->unrecorded_cpu_ns);
    }
    EBS_EACH(ebs_window, window, batch->windows) {
        ebs_put_time(&columns[WINDOWS], window->start_ns);
        ebs_put_time(&columns[WINDOWS], window->end_ns);
    }
    EBS_EACH(ebs_gap, gap, batch->gaps) {
        ebs_put(&columns[GAPS], gap->kind);
        ebs_put(&columns[GAPS], (uint32_t)gap->cpu);
        ebs_put_time(&columns[GAPS], gap->start_ns);
        ebs_put_time(&columns[GAPS], gap->end_ns);
        ebs_put(&columns[GAPS], gap->records);
    }
    EBS_EACH(ebs_period_change, change, batch->periods) {
        ebs_put(&columns[PERIODS], change->event);
        ebs_put_time(&columns[PERIODS], change->time_ns);
        ebs_put(&columns[PERIODS], change->sample_after);
    }
    for (guint i = 0; i < batch->notices->len; i++)
        ebs_put_text(&columns[NOTICES], g_array_index(batch->notices, const char *, i));
}

void ebs_tables_encode(ebs_tables_encoder *encoder, const ebs_batch *batch,
                       const ebs_totals *totals, ebs_packer *packer)
{
    ebs_put(&packer->columns[TOTALS], batch->transitions->len > 0);
    put_totals(&packer->columns[TOTALS], totals, encoder->event_count);
    put_code(encoder, batch, packer->columns);
    put_history(batch, packer->columns);
    int64_t time_ns = MAX(totals->time_ns, 0) / EBS_TICK * EBS_TICK;
    ebs_packer_add_chunk(packer, EBS_CHUNK_TABLES, time_ns, time_ns);
}

/* Each get_* below adds an entry only after all of it has been read and checked. */

static const char *keep(ebs_result *result, const char *text)
{
    return g_string_chunk_insert(result->file->strings, text);
}

static void get_module(ebs_result *result, ebs_cursor *columns)
{
    ebs_cursor *cursor = &columns[MODULES];
    ebs_module module = {.kind = (ebs_module_kind)ebs_get_below(cursor, EBS_MODULE_UNKNOWN + 1)};
    module.path = keep(result, ebs_get_text(cursor));
    module.build_id = keep(result, ebs_get_text(cursor));
    module.size = ebs_get(cursor);
    module.mtime_ns = ebs_get_signed(cursor);
    const char *slash = strrchr(module.path, '/');
    module.name = slash ? slash + 1 : module.path;
    if (module.build_id[strspn(module.build_id, "0123456789abcdef")])
        ebs_cursor_fail(cursor);
    if (!*cursor->broken)
        g_array_append_val(result->modules, module);
}

static void get_function(ebs_result *result, ebs_cursor *columns)
{
    ebs_function function = {
        .module = (uint32_t)ebs_get_below(&columns[FUNCTIONS], result->modules->len)};
    function.start = ebs_get(&columns[FUNCTIONS]);
    const char *name = ebs_get_text(&columns[FUNCTION_NAMES]);
    if (*columns->broken)
        return;
    function.named = name[0];
    g_autofree char *stand_in = NULL;
    if (!function.named) {
        const char *module = ebs_result_module(result, function.module)->name;
        if (function.start)
            name = stand_in = g_strdup_printf("%s+0x%" PRIx64, module, function.start);
        else
            name = stand_in = g_strdup_printf(module[0] == '[' ? "%s" : "[%s]", module);
    }
    function.name = keep(result, name);
    g_array_append_val(result->functions, function);
}

static void get_frame(ebs_result *result, ebs_cursor *columns)
{
    ebs_frame frame = {.function = get_reference(&columns[FRAME_FUNCTIONS], result->functions->len,
                                                 &result->file->functions_used),
                       .address = ebs_get(&columns[FRAME_OFFSETS])};
    if (*columns->broken)
        return;
    frame.address += ebs_result_function(result, frame.function)->start;
    g_array_append_val(result->frames, frame);
}

static void get_late_name(ebs_result *result, ebs_cursor *columns)
{
    uint64_t frame = ebs_get_below(&columns[LATE_NAMES], result->frames->len);
    uint64_t function = ebs_get_below(&columns[LATE_NAMES], result->functions->len);
    if (!*columns->broken)
        g_array_index(result->frames, ebs_frame, frame).function = (uint32_t)function;
}

static void get_stack(ebs_result *result, ebs_cursor *columns)
{
    uint32_t id = result->stacks->len;
    uint32_t value = (uint32_t)ebs_get_below(&columns[STACK_PARENTS], id);
    ebs_stack_node node = {
        .parent = value < EBS_ROOT_COUNT ? value : id - (value - (EBS_ROOT_COUNT - 1)),
        .frame =
            get_reference(&columns[STACK_FRAMES], result->frames->len, &result->file->frames_used),
    };
    uint16_t depth = g_array_index(result->file->depths, uint16_t, node.parent) + 1;
    if (depth > EBS_MAX_DEPTH)
        ebs_cursor_fail(columns);
    if (*columns->broken)
        return;
    g_array_append_val(result->stacks, node);
    g_array_append_val(result->file->depths, depth);
}

static void get_thread(ebs_result *result, ebs_cursor *columns)
{
    ebs_cursor *cursor = &columns[THREADS];
    ebs_thread thread = {.id = (uint32_t)ebs_get_below(cursor, result->threads->len + 1)};
    uint32_t count = MAX(result->threads->len, thread.id + 1);
    thread.tid = (int32_t)ebs_get_below(cursor, INT32_MAX);
    thread.pid = (int32_t)((uint32_t)thread.tid - (uint32_t)ebs_get_signed(cursor));
    thread.process = thread.id - (uint32_t)ebs_get_signed(cursor);
    thread.parent = ebs_get_id(cursor, thread.id);
    thread.name = g_string_chunk_insert_const(result->file->strings, ebs_get_text(cursor));
    thread.priority = (int)ebs_get_signed(cursor);
    thread.foreign = ebs_get(cursor);
    thread.start_ns = ebs_get_optional_time(cursor);
    thread.end_ns = ebs_get_optional_time(cursor);
    thread.unrecorded_cpu_ns = ebs_get_time(cursor);
    if (thread.pid < 0 || thread.process >= count ||
        (!ebs_is_thread_id(thread.parent) && thread.parent != EBS_NONE))
        ebs_cursor_fail(cursor);
    if (*cursor->broken)
        return;
    g_array_set_size(result->threads, count);
    g_array_index(result->threads, ebs_thread, thread.id) = thread;
}

static void get_window(ebs_result *result, ebs_cursor *columns)
{
    ebs_window window = {.start_ns = ebs_get_time(&columns[WINDOWS])};
    window.end_ns = ebs_get_time(&columns[WINDOWS]);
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
    ebs_cursor *cursor = &columns[GAPS];
    ebs_gap gap = {.kind = (ebs_gap_kind)ebs_get_below(cursor, EBS_LOST_MAPPINGS + 1)};
    gap.cpu = (int32_t)ebs_get_below(cursor, EBS_MAX_CPUS);
    gap.start_ns = ebs_get_time(cursor);
    gap.end_ns = ebs_get_time(cursor);
    gap.records = ebs_get(cursor);
    if (gap.end_ns < gap.start_ns || !result->file->online[gap.cpu])
        ebs_cursor_fail(cursor);
    if (!*cursor->broken)
        g_array_append_val(result->gaps, gap);
}

static void get_period(ebs_result *result, ebs_cursor *columns)
{
    ebs_period_change change = {
        .event = (uint32_t)ebs_get_below(&columns[PERIODS], result->setup->events->len)};
    change.time_ns = ebs_get_time(&columns[PERIODS]);
    change.sample_after = ebs_get(&columns[PERIODS]);
    if (!*columns->broken)
        g_array_append_val(result->periods, change);
}

static void get_notice(ebs_result *result, ebs_cursor *columns)
{
    const char *text = ebs_get_text(&columns[NOTICES]);
    if (!*columns->broken)
        g_ptr_array_add(result->notices, g_strdup(text));
}

bool ebs_tables_decode(ebs_result *result, ebs_unpacker *unpacker)
{
    static const struct {
        int column;
        void (*get)(ebs_result *result, ebs_cursor *columns);
    } tables[] = {
        {MODULES, get_module},        {FUNCTIONS, get_function},
        {FRAME_FUNCTIONS, get_frame}, {LATE_NAMES, get_late_name},
        {STACK_PARENTS, get_stack},   {THREADS, get_thread},
        {WINDOWS, get_window},        {GAPS, get_gap},
        {PERIODS, get_period},        {NOTICES, get_notice},
    };
    ebs_cursor *columns = unpacker->columns;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        while (ebs_cursor_has_more(&columns[tables[i].column]))
            tables[i].get(result, columns);

    bool switches_follow = ebs_get(&columns[TOTALS]);
    ebs_totals totals = result->totals;
    get_totals(&columns[TOTALS], &totals, result->setup->events->len);
    if (unpacker->broken || totals.time_ns < result->totals.time_ns)
        return false;
    result->totals = totals;
    result->file->switches_follow = switches_follow;
    return true;
}
