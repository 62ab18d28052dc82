#include "analysis/waits/sums.h"

#include "analysis/measures.h"
#include "analysis/memory/data_names.h"
#include "analysis/profile/groups.h"
#include "analysis/schedule/group.h"
#include "base/each.h"

enum {
    MOST_PENDING = 1 << 16,
    MOST_SUMS_WITH_OBJECTS = 1 << 19 /* locks on the heap have no end */
};

#define TOO_MANY_OBJECTS "[too many to name]"

/* Waits of one segment that are alike, which are named together. */
typedef struct {
    ebs_span span; /* the first */
    uint32_t group;
    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint32_t row_id;
} pending;

/* What a stack says about a wait. Reading it is slow, and it meets many threads and wakers. */
typedef struct {
    uint32_t frames; /* EBS_NONE if the filter leaves the wait out */
    uint8_t kind;
    bool on_futex;
    bool may_be_idle;
    bool for_work;
} reading;

typedef struct {
    uint32_t holder;
    const char *object; /* NULL unless the thread is stuck */
    uint32_t walk;      /* the thread, plus 1, from which the search for cycles first came here */
} lock_wait;

typedef struct {
    ebs_wait_summary *summary;
    ebs_waits *waits;
    const ebs_view *view;
    uint32_t first_thread;
    ebs_ledger *group_nodes;
    ebs_groups *groups;
    ebs_wait_stacks *stacks;
    ebs_data_names *data;
    GHashTable *pending;
    ebs_ledger *read; /* numbers each stack of the segment with what else decides its reading */
    GArray *readings; /* by that number */
    GArray
        *waker_frames; /* of uint32_t, by stack: its own frames plus 1, or 0 until they are known */
    lock_wait *lock_waits; /* by thread */
    ebs_segment_watch *watch;
    ebs_wait_visitor visit; /* if set, the summary is whole and is only looked up */
    void *context;
} scan;

static guint hash_sum(const void *key)
{
    const ebs_wait_sum *sum = key;
    return (((sum->group * 31 + sum->frames) * 8191 + sum->waker) * 8191 + sum->thread) * 31 +
           g_direct_hash(sum->object);
}

static gboolean same_sum(const void *left, const void *right)
{
    const ebs_wait_sum *a = left, *b = right;
    return a->group == b->group && a->frames == b->frames && a->waker == b->waker &&
           a->thread == b->thread && a->object == b->object && a->holder == b->holder &&
           a->kind == b->kind;
}

void ebs_wait_summary_init(ebs_wait_summary *summary)
{
    *summary = (ebs_wait_summary){.sums = g_hash_table_new_full(hash_sum, same_sum, g_free, NULL),
                                  .frames = ebs_ledger_new(0),
                                  .lives_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t))};
}

void ebs_wait_summary_clear(ebs_wait_summary *summary)
{
    g_hash_table_unref(summary->sums);
    ebs_ledger_free(summary->frames);
    g_array_unref(summary->lives_ns);
}

static guint hash_pending(const void *key)
{
    const ebs_span *span = &((const pending *)key)->span;
    return ((span->stack * 8191 + span->waker_stack) * 8191 + span->thread) * 31 + span->waker +
           (guint)span->address;
}

static gboolean same_pending(const void *left, const void *right)
{
    const ebs_span *a = &((const pending *)left)->span, *b = &((const pending *)right)->span;
    return a->stack == b->stack && a->waker_stack == b->waker_stack && a->thread == b->thread &&
           a->waker == b->waker && a->address == b->address && a->kind == b->kind &&
           a->holder == b->holder && a->uninterruptible == b->uninterruptible &&
           ((const pending *)left)->group == ((const pending *)right)->group;
}

/* Takes `text`. */
static const char *keep(const scan *self, char *text)
{
    const char *kept = g_string_chunk_insert_const(self->waits->texts, text);
    g_free(text);
    return kept;
}

static const char *name_thread(const scan *self, uint32_t id)
{
    if (!ebs_is_thread_id(id))
        return NULL;
    const ebs_thread *thread = ebs_result_thread(self->view->result, id);
    return keep(self, g_strdup_printf("%s (%s)", thread->name, thread->label));
}

static const char *name_object(const scan *self, const ebs_span *span, const reading *wait)
{
    if (!wait->on_futex || !span->address)
        return NULL;
    if (!self->visit && g_hash_table_size(self->summary->sums) > MOST_SUMS_WITH_OBJECTS)
        return keep(self, g_strdup(TOO_MANY_OBJECTS));
    /* A condition variable has two futexes, which it uses in turn. */
    bool is_lock = wait->kind == EBS_WAIT_LOCK;
    char *name =
        is_lock ? ebs_data_exact_name(self->data, span->thread, span->end_ns, span->address)
                : g_strdup(ebs_data_at(self->data, span->thread, span->end_ns, span->address).name);
    /* The members of the C and C++ libraries' own types tell the user nothing. */
    char *inside = name ? strstr(name, "._M_") ?: strstr(name, ".__") : NULL;
    if (inside)
        *inside = '\0';
    return name ? keep(self, name) : NULL;
}

static uint32_t intern_frames(const scan *self, const ebs_wait_stack *stack)
{
    uint32_t node = EBS_NONE;
    for (size_t i = stack->count; i--;) {
        ebs_label label = EBS_BLANK_LABEL;
        label.text[EBS_LABEL_FUNCTION] = stack->frames[i].function;
        label.text[EBS_LABEL_MODULE] = stack->frames[i].module;
        node = ebs_ledger_node(self->summary->frames, node,
                               ebs_labels_intern(self->waits->labels, &label));
    }
    return node;
}

static reading read_wait(const scan *self, const ebs_span *span)
{
    bool is_held = ebs_is_thread_id(span->holder) && span->address;
    uint32_t id = ebs_ledger_node(
        self->read, (uint32_t)span->kind << 2 | is_held << 1 | span->uninterruptible, span->stack);
    if (id == self->readings->len) {
        ebs_wait_stack wait;
        bool kept = ebs_wait_stacks_read(self->stacks, span, &wait);
        reading made = {kept ? intern_frames(self, &wait) : EBS_NONE, wait.kind, wait.on_futex,
                        wait.may_be_idle, wait.for_work};
        g_array_append_val(self->readings, made);
    }
    return g_array_index(self->readings, reading, id);
}

/* EBS_NONE if no waker is known. A waker with no frame of its own is named after its thread. */
static uint32_t read_waker(const scan *self, const ebs_span *span)
{
    uint32_t stack = span->waker_stack, *known = NULL;
    if (span->kind == EBS_SPAN_WAITING && ebs_is_thread_id(span->waker) && stack != EBS_NONE) {
        g_array_set_size(self->waker_frames, MAX(self->waker_frames->len, stack + 1));
        known = &g_array_index(self->waker_frames, uint32_t, stack);
    }
    if (known && *known)
        return *known - 1;
    ebs_wait_stack waker;
    if (!ebs_wait_stacks_read_waker(self->stacks, span, &waker))
        return EBS_NONE;
    uint32_t frames = intern_frames(self, &waker);
    if (known && waker.has_own)
        *known = frames + 1;
    return frames;
}

/* False if the filter leaves the waits out. */
static bool describe_sum(const scan *self, const pending *alike, ebs_wait_sum *key)
{
    const ebs_span *span = &alike->span;
    reading wait = read_wait(self, span);
    if (wait.frames == EBS_NONE)
        return false;
    *key = (ebs_wait_sum){.group = self->group_nodes->nodes[alike->group].label,
                          .frames = wait.frames,
                          .waker = read_waker(self, span),
                          .thread = self->first_thread + span->thread,
                          .object = name_object(self, span, &wait),
                          .holder = span->address ? name_thread(self, span->holder) : NULL,
                          .kind = wait.kind,
                          .may_be_idle = wait.may_be_idle,
                          .for_work = wait.for_work};
    return true;
}

static void add_pending(const scan *self, const pending *alike)
{
    ebs_wait_sum key;
    if (!describe_sum(self, alike, &key)) {
        self->waits->left_out_ns += alike->total_ns;
        return;
    }
    ebs_wait_sum *sum = g_hash_table_lookup(self->summary->sums, &key);
    if (!sum)
        g_hash_table_add(self->summary->sums, sum = g_memdup2(&key, sizeof key));
    sum->count += alike->count;
    sum->total_ns += alike->total_ns;
    sum->longest_ns = MAX(sum->longest_ns, alike->longest_ns);
}

static void flush(void *context)
{
    scan *self = context;
    if (!self->visit)
        EBS_EACH_VALUE(const pending, alike, self->pending)
            add_pending(self, alike);
    g_hash_table_remove_all(self->pending);
    ebs_groups_forget_values(self->groups);
}

static void end_segment(void *context)
{
    scan *self = context;
    flush(self);
    ebs_ledger_empty(self->read);
    g_array_set_size(self->readings, 0);
    g_array_set_size(self->waker_frames, 0);
}

static void note_if_stuck(const scan *self, const ebs_span *span)
{
    const ebs_result *result = self->view->result;
    if (span->kind != EBS_SPAN_WAITING || span->leave != EBS_LEAVE_UNSEEN ||
        span->resumed_cpu >= 0 || span->woken_ns != EBS_NO_TIME ||
        span->end_ns < MIN(result->sampling_end_ns, self->view->to_ns))
        return;
    reading wait = read_wait(self, span);
    if (wait.frames == EBS_NONE || wait.kind != EBS_WAIT_LOCK || wait.may_be_idle)
        return;
    ebs_stuck_thread stuck = {
        .thread = name_thread(self, span->thread),
        .object = name_object(self, span, &wait) ?: "a lock",
        .holder = span->address ? name_thread(self, span->holder) : NULL,
        .stack = keep(self, ebs_wait_stacks_spell(self->stacks, span, " > ", false))};
    g_array_append_val(self->waits->stuck, stuck);
    self->lock_waits[span->thread] =
        (lock_wait){stuck.holder ? span->holder : EBS_NONE, stuck.object, 0};
}

static void add_weight(void *context, const ebs_weight *weight)
{
    scan *self = context;
    pending key = {.span = *weight->span, .group = ebs_groups_find(self->groups, weight)};
    pending *alike = g_hash_table_lookup(self->pending, &key);
    if (!alike)
        g_hash_table_add(self->pending, alike = g_memdup2(&key, sizeof key));
    alike->count++;
    alike->total_ns += weight->weight;
    alike->longest_ns = MAX(alike->longest_ns, weight->weight);
    note_if_stuck(self, weight->span);
    if (g_hash_table_size(self->pending) == MOST_PENDING)
        flush(self);
}

static void describe_cycle(const scan *self, uint32_t first)
{
    g_autoptr(GString) text = g_string_new(name_thread(self, first));
    uint32_t at = first;
    do {
        const lock_wait *wait = &self->lock_waits[at];
        g_string_append_printf(text, "%s waits for %s, held by %s", at == first ? "" : ", which",
                               wait->object, name_thread(self, wait->holder));
        at = wait->holder;
    } while (at != first);
    bool among_many = ebs_selection_count(self->view->selection) > 1;
    ebs_notice(self->waits->deadlocks, "deadlock%s%s: %s", among_many ? " in " : "",
               among_many ? self->view->result->path : "", text->str);
}

/* A thread waits for one holder, so a walk either ends or comes round to where it has been. */
static void find_cycles(const scan *self)
{
    for (uint32_t start = 0; start < self->view->result->threads->len; start++) {
        uint32_t at = start;
        while (at != EBS_NONE && self->lock_waits[at].object && !self->lock_waits[at].walk) {
            self->lock_waits[at].walk = start + 1;
            at = self->lock_waits[at].holder;
        }
        if (at != EBS_NONE && self->lock_waits[at].walk == start + 1)
            describe_cycle(self, at);
    }
}

static void add_lives(ebs_wait_summary *summary, const ebs_view *view)
{
    for (uint32_t id = 0; id < view->result->threads->len; id++) {
        ebs_window life;
        uint64_t recorded_ns = 0;
        if (ebs_view_life(view, id, &life))
            EBS_EACH(const ebs_window, on, view->result->windows)
                recorded_ns +=
                    MAX(MIN(on->end_ns, life.end_ns) - MAX(on->start_ns, life.start_ns), 0);
        g_array_append_val(summary->lives_ns, recorded_ns);
    }
}

static void open_scan(scan *self, const ebs_view *view, uint32_t first_thread,
                      const ebs_waits_request *request, ebs_waits *waits)
{
    *self = (scan){.summary = waits->summary,
                   .waits = waits,
                   .view = view,
                   .first_thread = first_thread,
                   .group_nodes = ebs_ledger_new(0),
                   .stacks = ebs_wait_stacks_new(view->result, request->locator, request->filter),
                   .data = ebs_data_names_new(view->result, request->locator),
                   .pending = g_hash_table_new_full(hash_pending, same_pending, g_free, NULL),
                   .read = ebs_ledger_new(0),
                   .readings = g_array_new(FALSE, FALSE, sizeof(reading)),
                   .waker_frames = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                   .lock_waits = g_new0(lock_wait, view->result->threads->len + 1)};
    self->groups =
        ebs_groups_new(view, &(ebs_query){.keys = request->keys, .locator = request->locator},
                       waits->labels, self->group_nodes);
    self->watch = ebs_result_watch_segments(view->result, end_segment, self);
}

static void close_scan(scan *self)
{
    ebs_segment_watch_free(self->watch);
    g_free(self->lock_waits);
    ebs_ledger_free(self->read);
    g_array_unref(self->readings);
    g_array_unref(self->waker_frames);
    g_hash_table_unref(self->pending);
    ebs_data_names_free(self->data);
    ebs_wait_stacks_free(self->stacks);
    ebs_groups_free(self->groups);
    ebs_ledger_free(self->group_nodes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scan, close_scan)

/* Only the end of a wait tells who ended it, and a range in the middle of a stall lacks that. */
static void scan_off_cpu(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    ebs_view reading_on = *view;
    reading_on.span_ends = EBS_SPANS_NEARBY;
    ebs_view_scan_weights(&reading_on, EBS_EVENT_OFF_CPU, visit, context);
}

void ebs_wait_summary_add(const ebs_view *view, const ebs_waits_request *request, ebs_waits *waits)
{
    g_auto(scan) self;
    open_scan(&self, view, waits->summary->lives_ns->len, request, waits);
    scan_off_cpu(view, add_weight, &self);
    flush(&self);
    find_cycles(&self);
    add_lives(waits->summary, view);
}

static uint32_t find_row(const scan *self, const pending *alike)
{
    ebs_wait_sum key;
    if (!describe_sum(self, alike, &key))
        return EBS_NONE;
    const ebs_wait_sum *sum = g_hash_table_lookup(self->summary->sums, &key);
    if (!sum) {
        key.object = keep(self, g_strdup(TOO_MANY_OBJECTS));
        sum = g_hash_table_lookup(self->summary->sums, &key);
    }
    return sum ? sum->row_id : EBS_NONE;
}

static void visit_wait(void *context, const ebs_weight *weight)
{
    scan *self = context;
    pending key = {.span = *weight->span, .group = ebs_groups_find(self->groups, weight)};
    const pending *alike = g_hash_table_lookup(self->pending, &key);
    key.row_id = alike ? alike->row_id : find_row(self, &key);
    if (!alike && g_hash_table_size(self->pending) < MOST_PENDING)
        g_hash_table_add(self->pending, g_memdup2(&key, sizeof key));
    if (key.row_id != EBS_NONE)
        self->visit(self->context, weight, key.row_id);
}

void ebs_view_scan_waits(const ebs_view *view, uint32_t first_thread,
                         const ebs_waits_request *request, ebs_waits *waits, ebs_wait_visitor visit,
                         void *context)
{
    g_auto(scan) self;
    open_scan(&self, view, first_thread, request, waits);
    self.visit = visit;
    self.context = context;
    scan_off_cpu(view, visit_wait, &self);
}
