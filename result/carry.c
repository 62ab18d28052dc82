#include "result/carry.h"

#include "base/each.h"
#include "base/notices.h"
#include "base/units.h"
#include "result/address_log.h"

/* A thread's last records can come a little after its end. */
#define KEPT_AFTER_END_NS EBS_SECOND

typedef struct {
    ebs_thread entry; /* owns its texts */
    int64_t gone_ns;  /* for one that has no end; else EBS_NO_TIME */
    bool changed;     /* in this segment */
    bool needed;
} known_thread;

struct ebs_carry {
    GHashTable *threads; /* from an ID to a known_thread */
    uint32_t thread_count;
    GArray *windows; /* of this segment, after the last one before it */
    GArray *periods; /* the last change of each event that has had one */
    ebs_notices *notices;
    ebs_address_log *mappings;
    GStringChunk *paths;
};

static void free_thread(void *data)
{
    known_thread *thread = data;
    g_free((char *)thread->entry.name);
    g_free((char *)thread->entry.command_line);
    g_free((char *)thread->entry.cgroup);
    g_free(thread);
}

ebs_carry *ebs_carry_new(void)
{
    ebs_carry *carry = g_new0(ebs_carry, 1);
    carry->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    carry->windows = g_array_new(FALSE, FALSE, sizeof(ebs_window));
    carry->periods = g_array_new(FALSE, FALSE, sizeof(ebs_period_change));
    carry->notices = ebs_notices_new();
    carry->mappings = ebs_address_log_new();
    carry->paths = g_string_chunk_new(4096);
    return carry;
}

void ebs_carry_free(ebs_carry *carry)
{
    g_hash_table_unref(carry->threads);
    g_array_unref(carry->windows);
    g_array_unref(carry->periods);
    g_ptr_array_unref(carry->notices);
    ebs_address_log_free(carry->mappings);
    g_string_chunk_free(carry->paths);
    g_free(carry);
}

static known_thread *find_thread(const ebs_carry *carry, uint32_t id)
{
    return g_hash_table_lookup(carry->threads, GUINT_TO_POINTER(id));
}

const ebs_thread *ebs_carry_thread(const ebs_carry *carry, uint32_t id)
{
    const known_thread *thread = find_thread(carry, id);
    return thread ? &thread->entry : NULL;
}

void ebs_carry_add_thread(ebs_carry *carry, const ebs_thread *thread)
{
    const ebs_thread *before = ebs_carry_thread(carry, thread->id) ?: thread;
    known_thread *known = g_new(known_thread, 1);
    *known = (known_thread){.entry = *thread, .gone_ns = EBS_NO_TIME, .changed = true};
    known->entry.name = g_strdup(thread->name);
    known->entry.command_line = g_strdup(thread->command_line ?: before->command_line);
    known->entry.cgroup = g_strdup(thread->cgroup ?: before->cgroup);
    g_hash_table_insert(carry->threads, GUINT_TO_POINTER(thread->id), known);
    carry->thread_count = MAX(carry->thread_count, thread->id + 1);
}

static void add_window(GArray *windows, const ebs_window *window)
{
    ebs_window *last = windows->len ? &g_array_index(windows, ebs_window, windows->len - 1) : NULL;
    if (last && last->start_ns / EBS_TICK == window->start_ns / EBS_TICK)
        *last = *window;
    else
        g_array_append_vals(windows, window, 1);
}

static void add_period(GArray *periods, const ebs_period_change *change)
{
    for (guint i = periods->len; i-- > 0;)
        if (g_array_index(periods, ebs_period_change, i).event == change->event)
            g_array_remove_index(periods, i);
    g_array_append_vals(periods, change, 1);
}

static void add_mappings(ebs_carry *carry, const GArray *mappings)
{
    EBS_EACH(const ebs_recorded_mapping, given, mappings) {
        ebs_recorded_mapping mapping = *given;
        mapping.path = g_string_chunk_insert_const(carry->paths, mapping.path ?: "");
        ebs_address_log_add(carry->mappings, &mapping);
    }
}

void ebs_carry_add(ebs_carry *carry, const ebs_batch *batch)
{
    EBS_EACH(const ebs_window, window, batch->windows)
        add_window(carry->windows, window);
    EBS_EACH(const ebs_period_change, change, batch->periods)
        add_period(carry->periods, change);
    for (guint i = 0; i < batch->notices->len; i++)
        g_ptr_array_add(carry->notices, g_strdup(g_array_index(batch->notices, const char *, i)));
    add_mappings(carry, batch->mappings);
    EBS_EACH(const uint32_t, id, batch->gone_threads)
        if (find_thread(carry, *id))
            find_thread(carry, *id)->gone_ns = batch->totals.time_ns;
}

static int compare_threads(const void *a, const void *b)
{
    uint32_t first = (*(known_thread *const *)a)->entry.id;
    uint32_t second = (*(known_thread *const *)b)->entry.id;
    return (first > second) - (first < second);
}

static GPtrArray *threads_by_id(const ebs_carry *carry)
{
    GPtrArray *threads = g_ptr_array_new();
    EBS_EACH_VALUE(known_thread, thread, carry->threads)
        g_ptr_array_add(threads, thread);
    g_ptr_array_sort(threads, compare_threads);
    return threads;
}

void ebs_carry_encode_changes(ebs_carry *carry, ebs_column *columns)
{
    g_autoptr(GPtrArray) threads = threads_by_id(carry);
    for (guint i = 0; i < threads->len; i++) {
        const known_thread *thread = threads->pdata[i];
        ebs_thread entry = thread->entry;
        entry.process = MIN(entry.process, entry.id); /* a reader may not have a later one yet */
        if (thread->changed)
            ebs_put_thread(columns, &entry, NULL, NULL);
    }
    for (guint i = 0; i < threads->len; i++) {
        known_thread *thread = threads->pdata[i];
        if (thread->changed && thread->entry.process > thread->entry.id)
            ebs_put_thread(columns, &thread->entry, &thread->entry, NULL);
        thread->changed = false;
    }
    g_autoptr(ebs_batch) windows = ebs_batch_new();
    g_array_append_vals(windows->windows, carry->windows->data, carry->windows->len);
    ebs_history_encode(windows, columns);
    if (carry->windows->len)
        g_array_remove_range(carry->windows, 0, carry->windows->len - 1);
}

static gboolean is_needless(void *id G_GNUC_UNUSED, void *thread, void *context G_GNUC_UNUSED)
{
    return !((known_thread *)thread)->needed;
}

static void forget_ended_threads(ebs_carry *carry, const ebs_switches_encoder *switches,
                                 int64_t time_ns)
{
    EBS_EACH_VALUE(known_thread, thread, carry->threads)
        thread->needed = false;
    EBS_EACH_VALUE(known_thread, thread, carry->threads) {
        int64_t end_ns = MAX(thread->entry.end_ns, thread->gone_ns);
        if (end_ns != EBS_NO_TIME && end_ns < time_ns - KEPT_AFTER_END_NS &&
            !ebs_switches_has_thread(switches, thread->entry.id))
            continue;
        known_thread *first = find_thread(carry, thread->entry.process) ?: thread;
        thread->needed = first->needed = true;
    }
    g_hash_table_foreach_remove(carry->threads, is_needless, NULL);
}

static void restate_mappings(ebs_carry *carry, const GPtrArray *threads, GArray *restated)
{
    g_autoptr(ebs_address_log) log = g_steal_pointer(&carry->mappings);
    GStringChunk *paths = g_steal_pointer(&carry->paths);
    g_autoptr(GArray) live = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_mapping));
    ebs_address_log_restate(log, EBS_NONE, live);
    for (guint i = 0; i < threads->len; i++)
        ebs_address_log_restate(log, ((const known_thread *)threads->pdata[i])->entry.id, live);
    carry->mappings = ebs_address_log_new();
    carry->paths = g_string_chunk_new(4096);
    add_mappings(carry, live);
    g_string_chunk_free(paths);
    g_array_append_vals(restated, carry->mappings->changes->data, carry->mappings->changes->len);
}

void ebs_carry_open(ebs_carry *carry, const ebs_switches_encoder *switches, int64_t time_ns,
                    ebs_batch *opening, ebs_column *columns)
{
    forget_ended_threads(carry, switches, time_ns);
    g_autoptr(GPtrArray) threads = threads_by_id(carry);
    ebs_put(&columns[EBS_COLUMN_SEGMENT], carry->thread_count);
    for (guint i = 0, next = 0; i < threads->len; i++) {
        const ebs_thread *thread = &((const known_thread *)threads->pdata[i])->entry;
        ebs_put(&columns[EBS_COLUMN_SEGMENT], thread->id - next);
        next = thread->id + 1;
        ebs_put_thread(columns, thread, NULL, NULL);
    }
    g_array_append_vals(opening->windows, carry->windows->data, carry->windows->len);
    g_array_append_vals(opening->periods, carry->periods->data, carry->periods->len);
    g_array_append_vals(opening->notices, carry->notices->pdata, carry->notices->len);
    ebs_history_encode(opening, columns);
    restate_mappings(carry, threads, opening->mappings);
}

typedef struct {
    const ebs_code_encoder *earlier;
    ebs_batch *opening;
    /* Each from an ID in `earlier` to one in the new segment. */
    GHashTable *modules;
    GHashTable *functions;
    GHashTable *frames;
    GHashTable *stacks;
} copying;

/* Replaces `*id` by its copy's. Returns true if that is still to be added to `table`. */
static bool needs_copy(GHashTable *ids, const GArray *table, uint32_t *id)
{
    void *key = GUINT_TO_POINTER(*id), *known;
    bool is_known = g_hash_table_lookup_extended(ids, key, NULL, &known);
    *id = is_known ? GPOINTER_TO_UINT(known) : table->len;
    if (!is_known)
        g_hash_table_insert(ids, key, GUINT_TO_POINTER(*id));
    return !is_known;
}

static uint32_t copy_function(const copying *self, uint32_t id)
{
    ebs_function function = g_array_index(self->earlier->functions, ebs_function, id);
    ebs_module module = g_array_index(self->earlier->modules, ebs_module, function.module);
    if (needs_copy(self->modules, self->opening->modules, &function.module))
        g_array_append_val(self->opening->modules, module);
    if (needs_copy(self->functions, self->opening->functions, &id))
        g_array_append_val(self->opening->functions, function);
    return id;
}

static uint32_t copy_frame(const copying *self, uint32_t id)
{
    ebs_frame frame = g_array_index(self->earlier->frames, ebs_frame, id);
    frame.function = copy_function(self, frame.function);
    if (needs_copy(self->frames, self->opening->frames, &id))
        g_array_append_val(self->opening->frames, frame);
    return id;
}

static uint32_t copy_stack(void *context, uint32_t stack)
{
    const copying *self = context;
    uint32_t path[EBS_MAX_DEPTH];
    size_t depth = 0;
    for (; stack >= EBS_ROOT_COUNT; depth++) {
        uint32_t place = stack - EBS_ROOT_COUNT;
        if (place >= self->earlier->stacks->len || depth == EBS_MAX_DEPTH)
            return EBS_NONE;
        path[depth] = place;
        stack = g_array_index(self->earlier->stacks, ebs_stack_node, place).parent;
    }
    while (depth-- > 0) {
        uint32_t place = path[depth];
        uint32_t frame = g_array_index(self->earlier->stacks, ebs_stack_node, place).frame;
        if (needs_copy(self->stacks, self->opening->stacks, &place))
            g_array_append_val(self->opening->stacks,
                               ((ebs_stack_node){stack, copy_frame(self, frame)}));
        stack = EBS_ROOT_COUNT + place;
    }
    return stack;
}

void ebs_carry_stacks(const ebs_code_encoder *earlier, ebs_switches_encoder *switches,
                      const GArray *held_stacks, ebs_id_shift *shift, ebs_batch *opening)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    copying self = {earlier, opening, modules, functions, frames, stacks};
    ebs_switches_move_stacks(switches, copy_stack, &self);
    GArray *held = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    EBS_EACH(const uint32_t, stack, held_stacks)
        g_array_append_val(held, ((uint32_t){copy_stack(&self, ebs_shift_stack(shift, *stack))}));
    g_array_unref(shift->held);
    *shift = (ebs_id_shift){opening->modules->len, opening->functions->len, opening->frames->len,
                            opening->stacks->len, held};
}
