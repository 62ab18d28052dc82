/* A switch is known only when it ends, so switches arrive out of order: a little for most, and by
 * the whole run for a thread that waits that long. The first scan keeps those that are more than
 * two blocks late, which are few; the second sorts the rest as they pass, and merges the two. */
#include "analysis/schedule/switch_list.h"

#include "analysis/schedule/states.h"

enum {
    BLOCK = 1 << 16
};

const char *const ebs_leave_names[] = {[EBS_LEAVE_PREEMPTION] = "preemption",
                                       [EBS_LEAVE_SYNCHRONIZATION] = "synchronization",
                                       [EBS_LEAVE_EXIT] = "exit"};

typedef struct {
    const ebs_view *view;
    ebs_switch_choice choice;
    ebs_switch_visitor visit;
    void *context;

    /* Both scans work these out alike. */
    struct arrivals {
        uint64_t count;
        int64_t latest_ns;       /* the greatest time so far */
        int64_t block_latest_ns; /* the same when this block began */
        int64_t settled_ns;      /* the same when the block before began; earlier rows are late */
    } arrived;

    GArray *late; /* of ebs_switch */
    guint next_late;
    GArray *pending; /* of ebs_switch */
    uint64_t visited;

    ebs_wait_stacks *stacks;
    GHashTable *places;   /* by their kind and stack's text */
    GHashTable *by_stack; /* of the segment at hand; `left_out` for one that the filter drops */
} sorter;

static const ebs_switch_place left_out;

static void forget_stacks(void *by_stack)
{
    g_hash_table_remove_all(by_stack);
}

static const ebs_switch_place *name_place(const sorter *self, const ebs_span *span)
{
    ebs_wait_stack wait;
    if (!ebs_wait_stacks_read(self->stacks, span, &wait))
        return &left_out;
    if (span->stack == EBS_NONE)
        return NULL;
    g_autofree char *stack = ebs_wait_stacks_spell(self->stacks, span, ";", true);
    g_autofree char *key = g_strdup_printf("%c%s", 'a' + wait.kind, stack);
    ebs_switch_place *place = g_hash_table_lookup(self->places, key);
    if (!place) {
        place = g_memdup2(&(ebs_switch_place){wait.kind, wait.frames[0].function, key + 1},
                          sizeof *place);
        g_hash_table_insert(self->places, g_steal_pointer(&key), place);
    }
    return place;
}

static const ebs_switch_place *find_place(const sorter *self, const ebs_span *span)
{
    if (span->stack == EBS_NONE && !self->choice.filter)
        return NULL;
    void *key = GSIZE_TO_POINTER((size_t)span->stack * 16 + (size_t)span->kind * 2 +
                                 span->uninterruptible),
         *place;
    if (!g_hash_table_lookup_extended(self->by_stack, key, NULL, &place)) {
        place = (void *)name_place(self, span);
        g_hash_table_insert(self->by_stack, key, place);
    }
    return place;
}

static bool has_reason(const ebs_switch_choice *choice, ebs_leave leave,
                       const ebs_switch_place *place)
{
    return !(choice->reasons | choice->kinds) || choice->reasons >> leave & 1 ||
           (place && choice->kinds >> place->kind & 1);
}

static bool make_row(const sorter *self, const ebs_span *span, ebs_switch *row)
{
    bool is_exit = span->leave == EBS_LEAVE_EXIT;
    if (!is_exit && !ebs_span_is_switch(span))
        return false;
    int64_t time_ns = is_exit ? span->end_ns : span->start_ns;
    if (span->end_ns - time_ns < self->choice.min_off_ns || time_ns < self->view->from_ns ||
        time_ns >= self->view->to_ns || !ebs_view_has(self->view, span->thread, span->cpu) ||
        !ebs_view_regions_keep(self->view->regions, span->thread, time_ns))
        return false;
    if (self->arrived.count >= self->choice.limit && time_ns >= self->arrived.latest_ns)
        return false;
    const ebs_switch_place *place = find_place(self, span);
    if (place == &left_out || !has_reason(&self->choice, span->leave, place))
        return false;
    bool woken = span->kind == EBS_SPAN_WAITING && span->woken_ns != EBS_NO_TIME;
    *row = (ebs_switch){
        .time_ns = time_ns,
        .off_ns = is_exit ? EBS_NO_TIME : span->end_ns - time_ns,
        .runnable_ns = woken ? span->end_ns - MAX(span->woken_ns, time_ns) : EBS_NO_TIME,
        .thread = span->thread,
        .next_thread = span->next_thread,
        .waker = span->kind == EBS_SPAN_WAITING ? span->waker : EBS_NONE,
        .cpu = (int16_t)span->cpu,
        .resumed_cpu = (int16_t)(is_exit ? -1 : span->resumed_cpu),
        .reason = span->leave,
        .place = place,
    };
    return true;
}

/* Returns whether the row ends a block. */
static bool note_arrival(struct arrivals *arrived, const ebs_switch *row)
{
    arrived->latest_ns = MAX(arrived->latest_ns, row->time_ns);
    if (++arrived->count % BLOCK)
        return false;
    arrived->settled_ns = arrived->block_latest_ns;
    arrived->block_latest_ns = arrived->latest_ns;
    return true;
}

static int by_time(const void *a, const void *b)
{
    const ebs_switch *left = a, *right = b;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

/* Visits the pending and the late rows that are earlier than `before_ns`. */
static void release(sorter *self, int64_t before_ns)
{
    g_array_sort(self->pending, by_time);
    const ebs_switch *pending = (ebs_switch *)self->pending->data;
    const ebs_switch *late = (ebs_switch *)self->late->data;
    guint next = 0;
    while (true) {
        int64_t pending_ns = next < self->pending->len ? pending[next].time_ns : INT64_MAX;
        int64_t late_ns =
            self->next_late < self->late->len ? late[self->next_late].time_ns : INT64_MAX;
        if (MIN(pending_ns, late_ns) >= before_ns)
            break;
        const ebs_switch *row = pending_ns <= late_ns ? &pending[next++] : &late[self->next_late++];
        if (self->visited++ < self->choice.limit)
            self->visit(self->context, row);
    }
    if (next)
        g_array_remove_range(self->pending, 0, next);
}

/* Also keeps the first two blocks, so that a short list needs no second scan. */
static void keep_late(void *context, const ebs_span *span)
{
    sorter *self = context;
    ebs_switch row;
    if (!make_row(self, span, &row))
        return;
    if (row.time_ns < self->arrived.settled_ns)
        g_array_append_val(self->late, row);
    else if (self->arrived.count < 2 * BLOCK)
        g_array_append_val(self->pending, row);
    note_arrival(&self->arrived, &row);
}

static void sort_the_rest(void *context, const ebs_span *span)
{
    sorter *self = context;
    ebs_switch row;
    if (!make_row(self, span, &row))
        return;
    if (row.time_ns >= self->arrived.settled_ns)
        g_array_append_val(self->pending, row);
    if (note_arrival(&self->arrived, &row))
        release(self, self->arrived.settled_ns);
}

static int by_length(const void *a, const void *b)
{
    const ebs_switch *left = a, *right = b;
    return (left->off_ns < right->off_ns) - (left->off_ns > right->off_ns) ?: by_time(a, b);
}

static void keep_longest(void *context, const ebs_span *span)
{
    sorter *self = context;
    ebs_switch row;
    if (make_row(self, span, &row))
        g_array_append_val(self->pending, row);
    if (self->pending->len > BLOCK && self->pending->len / 2 > self->choice.limit) {
        g_array_sort(self->pending, by_length);
        g_array_set_size(self->pending, (guint)self->choice.limit);
    }
}

ebs_error *ebs_view_list_switches(const ebs_view *view, const ebs_switch_choice *choice,
                                  ebs_notices *notices, ebs_switch_visitor visit, void *context)
{
    g_autoptr(GArray) late = g_array_new(FALSE, FALSE, sizeof(ebs_switch));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(ebs_switch));
    g_autoptr(ebs_wait_stacks) stacks =
        ebs_wait_stacks_new(view->result, choice->locator, choice->filter);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, forget_stacks, by_stack);
    sorter self = {view,
                   *choice,
                   visit,
                   context,
                   .late = late,
                   .pending = pending,
                   .stacks = stacks,
                   .places = places,
                   .by_stack = by_stack};
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_BEGUN,
                          choice->longest_first ? keep_longest : keep_late, &self);
    EBS_TRY(ebs_stack_filter_check(choice->filter, notices));
    if (choice->longest_first) {
        g_array_sort(pending, by_length);
        for (guint i = 0; i < MIN(pending->len, choice->limit); i++)
            visit(context, &g_array_index(pending, ebs_switch, i));
        return NULL;
    }
    if (self.arrived.count > 2 * BLOCK) {
        g_array_sort(late, by_time);
        g_array_set_size(pending, 0);
        self.arrived = (struct arrivals){0};
        ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_BEGUN,
                              sort_the_rest, &self);
    }
    release(&self, INT64_MAX);
    return NULL;
}
