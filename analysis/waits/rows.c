#include "analysis/waits/rows.h"

#include "base/each.h"

/* Where a place waits for more objects than this, those with a small share of it, or of all
 * waiting, are one row. */
enum {
    MOST_SMALL_OBJECTS = 3,
    MOST_CALLERS = 4
};
#define SMALL_SHARE_OF_PLACE 0.1
#define SMALL_SHARE_OF_ALL 0.01
/* Of its threads' recorded time, for a place to be idle: any, and a pool's that waits for work. */
#define IDLE_SHARE 0.9
#define IDLE_POOL_SHARE 0.5

typedef struct {
    ebs_wait_sum *sum;
    uint32_t frame; /* the one that is the place, and its label */
    uint32_t place;
    uint32_t waker;     /* a label, or EBS_NONE */
    const char *object; /* the sum's, or the name for the small ones */
} entry;

typedef struct {
    const ebs_wait_summary *summary;
    ebs_waits *waits;
    bool *is_wrapper; /* by label */
    bool *is_idle;    /* by thread: in some idle place */
} row_maker;

static const ebs_node *frame_node(const row_maker *self, uint32_t frame)
{
    return &self->summary->frames->nodes[frame];
}

static const char *function_of(const row_maker *self, uint32_t label)
{
    return ebs_labels_get(self->waits->labels, label)->text[EBS_LABEL_FUNCTION];
}

/* A program often waits for everything in one function of its own, which then tells nothing. Such
 * a wrapper is known by its name, and by having several callers. */
static bool *find_wrappers(const row_maker *self)
{
    uint32_t labels = ebs_labels_count(self->waits->labels);
    bool *is_wrapper = g_new0(bool, labels + 1);
    g_autofree uint8_t *callers = g_new0(uint8_t, labels + 1);
    g_autoptr(ebs_ledger) calls = ebs_ledger_new(0);
    for (uint32_t frame = 0; frame < self->summary->frames->count; frame++) {
        const ebs_node *node = frame_node(self, frame);
        uint32_t known = calls->count;
        if (node->parent == EBS_NONE || callers[node->label] == 2 ||
            ebs_ledger_node(calls, frame_node(self, node->parent)->label, node->label) < known)
            continue;
        if (++callers[node->label] == 2)
            is_wrapper[node->label] = ebs_is_like_wait_wrapper(function_of(self, node->label));
    }
    return is_wrapper;
}

static uint32_t past_wrappers(const row_maker *self, uint32_t frame)
{
    while (frame_node(self, frame)->parent != EBS_NONE &&
           self->is_wrapper[frame_node(self, frame)->label])
        frame = frame_node(self, frame)->parent;
    return frame;
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_places(const entry *a, const entry *b)
{
    return order(a->sum->group, b->sum->group) ?: order(a->place, b->place) ?: order(a->sum->kind, b->sum->kind);
}

static int compare_objects(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return compare_places(a, b) ?: g_strcmp0(a->object, b->object);
}

/* The end of the entries from `first` on that have its place, and its object too if `by_object`. */
static entry *end_of_run(entry *first, const entry *end, bool by_object)
{
    entry *at = first;
    while (at < end && !(by_object ? compare_objects(first, at) : compare_places(first, at)))
        at++;
    return at;
}

static uint64_t total_of(const entry *first, const entry *end)
{
    uint64_t total_ns = 0;
    for (; first < end; first++)
        total_ns += first->sum->total_ns;
    return total_ns;
}

static void merge_small_objects(const row_maker *self, entry *first, entry *end, uint64_t all_ns)
{
    double least_ns = MAX(SMALL_SHARE_OF_PLACE * (double)total_of(first, end),
                          SMALL_SHARE_OF_ALL * (double)all_ns);
    g_autoptr(GPtrArray) small = g_ptr_array_new();
    size_t objects = 0;
    for (entry *run = first, *next; run < end; run = next) {
        next = end_of_run(run, end, true);
        if (!run->object || (double)total_of(run, next) >= least_ns)
            continue;
        objects++;
        for (entry *each = run; each < next; each++)
            g_ptr_array_add(small, each);
    }
    if (objects <= MOST_SMALL_OBJECTS)
        return;
    g_autofree char *name = g_strdup_printf("[%zu others]", objects);
    for (guint i = 0; i < small->len; i++)
        ((entry *)small->pdata[i])->object = g_string_chunk_insert_const(self->waits->texts, name);
    qsort(first, end - first, sizeof *first, compare_objects);
}

/* Returns the number of distinct threads, and sums how long they were recorded for. */
static uint32_t count_threads(const row_maker *self, const entry *first, const entry *end,
                              uint64_t *lives_ns)
{
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (; first < end; first++)
        if (g_hash_table_add(threads, GUINT_TO_POINTER(first->sum->thread)))
            *lives_ns += g_array_index(self->summary->lives_ns, uint64_t, first->sum->thread);
    return g_hash_table_size(threads);
}

static bool is_idle(const row_maker *self, const entry *first, const entry *end)
{
    uint64_t lives_ns = 0, idle_ns = 0, for_work_ns = 0;
    uint32_t threads = count_threads(self, first, end, &lives_ns);
    for (const entry *each = first; each < end; each++) {
        idle_ns += each->sum->may_be_idle ? each->sum->total_ns : 0;
        for_work_ns += each->sum->may_be_idle && each->sum->for_work ? each->sum->total_ns : 0;
    }
    bool wholly = (double)idle_ns > IDLE_SHARE * (double)lives_ns;
    for (const entry *each = first; wholly && each < end; each++)
        self->is_idle[each->sum->thread] = true;
    return wholly || (threads > 1 && (double)for_work_ns > IDLE_POOL_SHARE * (double)lives_ns);
}

/* The entry whose stack, or else whose waker, has the most of the time. Ties go by name. */
static const entry *heaviest(const row_maker *self, const entry *first, const entry *end,
                             bool by_waker)
{
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
    const entry *best = NULL;
    size_t most = 0;
    for (; first < end; first++) {
        if (by_waker && first->waker == EBS_NONE)
            continue;
        void *key = GUINT_TO_POINTER(by_waker ? first->waker : first->frame);
        size_t total = GPOINTER_TO_SIZE(g_hash_table_lookup(totals, key)) + first->sum->total_ns;
        g_hash_table_insert(totals, key, GSIZE_TO_POINTER(total));
        if (!best || total > most ||
            (by_waker && total == most &&
             strcmp(function_of(self, first->waker), function_of(self, best->waker)) < 0)) {
            best = first;
            most = total;
        }
    }
    return best;
}

static const char *list_callers(const row_maker *self, uint32_t frame)
{
    g_autoptr(GString) text = g_string_new(NULL);
    frame = frame_node(self, frame)->parent;
    for (int i = 0; i < MOST_CALLERS && frame != EBS_NONE;
         i++, frame = frame_node(self, frame)->parent)
        g_string_append_printf(text, "%s%s", i ? " < " : "",
                               function_of(self, frame_node(self, frame)->label));
    return text->len ? g_string_chunk_insert_const(self->waits->texts, text->str) : NULL;
}

static void add_row(const row_maker *self, const entry *first, const entry *end, bool idle)
{
    const ebs_label *place = ebs_labels_get(self->waits->labels, first->place);
    const entry *waker = heaviest(self, first, end, true);
    uint64_t lives_ns = 0;
    ebs_wait_row row = {.group = ebs_labels_get(self->waits->labels, first->sum->group),
                        .function = place->text[EBS_LABEL_FUNCTION],
                        .module = place->text[EBS_LABEL_MODULE],
                        .callers = list_callers(self, heaviest(self, first, end, false)->frame),
                        .kind = first->sum->kind,
                        .object = first->object,
                        .waker_function = waker ? function_of(self, waker->waker) : NULL,
                        .threads = count_threads(self, first, end, &lives_ns),
                        .id = self->waits->rows->len,
                        .idle = idle};
    for (; first < end; first++) {
        first->sum->row_id = row.id;
        row.holder = row.holder ?: first->sum->holder;
        row.count += first->sum->count;
        row.total_ns += first->sum->total_ns;
        row.longest_ns = MAX(row.longest_ns, first->sum->longest_ns);
    }
    g_array_append_val(self->waits->rows, row);
}

/* Where every thread only waits, the waiting is what the program's time goes to. */
static bool any_thread_worked(const row_maker *self)
{
    for (uint32_t thread = 0; thread < self->summary->lives_ns->len; thread++)
        if (g_array_index(self->summary->lives_ns, uint64_t, thread) && !self->is_idle[thread])
            return true;
    return false;
}

static int compare_rows(const void *left, const void *right)
{
    const ebs_wait_row *a = left, *b = right;
    return order(a->idle, b->idle) ?: order(b->total_ns, a->total_ns) ?: strcmp(a->function, b->function) ?: g_strcmp0(a->module, b->module)
       ?: order(a->kind, b->kind) ?: g_strcmp0(a->object, b->object) ?: ebs_label_compare(a->group, b->group);
}

void ebs_make_wait_rows(const ebs_wait_summary *summary, ebs_waits *waits)
{
    row_maker self = {.summary = summary, .waits = waits};
    g_autofree bool *is_wrapper = find_wrappers(&self);
    g_autofree bool *idle_threads = g_new0(bool, summary->lives_ns->len + 1);
    self.is_wrapper = is_wrapper;
    self.is_idle = idle_threads;
    g_autofree entry *entries = g_new(entry, g_hash_table_size(summary->sums) + 1);
    entry *end = entries;
    EBS_EACH_VALUE(ebs_wait_sum, sum, summary->sums) {
        uint32_t frame = past_wrappers(&self, sum->frames);
        uint32_t waker = sum->waker == EBS_NONE
                             ? EBS_NONE
                             : frame_node(&self, past_wrappers(&self, sum->waker))->label;
        *end++ = (entry){sum, frame, frame_node(&self, frame)->label, waker, sum->object};
    }
    qsort(entries, end - entries, sizeof *entries, compare_objects);

    uint64_t all_ns = total_of(entries, end);
    for (entry *place = entries, *place_end; place < end; place = place_end) {
        place_end = end_of_run(place, end, false);
        bool idle = is_idle(&self, place, place_end);
        merge_small_objects(&self, place, place_end, all_ns);
        for (entry *object = place, *object_end; object < place_end; object = object_end) {
            object_end = end_of_run(object, place_end, true);
            add_row(&self, object, object_end, idle);
        }
    }
    if (!any_thread_worked(&self))
        EBS_EACH(ebs_wait_row, row, waits->rows)
            row->idle = false;
    g_array_sort(waits->rows, compare_rows);
}
