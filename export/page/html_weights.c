/* The page's samples. A thinned page merges those of one thread and stack, which keeps every total.
 * A merged row has the time and CPU of one of them, drawn by weight, so that the sum over any part
 * of the recording is still right on average. Such rows may still be millions, so they are sorted
 * and their times rounded, which halves their size. */
#include "base/each.h"
#include "export/page/html_page.h"

enum {
    MOST_OPEN_ROWS = 1 << 18,
    MOST_FULL_ROWS = 1 << 16
};

/* In the order of WEIGHTS in viewer/recording.js. */
typedef struct {
    int64_t time, length, weight, count, thread, cpu, state, node;
} weight_row;

typedef struct {
    ebs_html_table *table;
    const ebs_html_result *part;
    uint64_t per_row;
    int64_t shortest_ns; /* of a span whose weight gets a row to itself; 0 if weights do not last */
    GArray *open;        /* of weight_row; never moves */
    GHashTable *index;   /* of `open` */
    GArray *full;        /* of weight_row: merged, and not yet written */
    GRand *random;
    int64_t step_ns;
} weight_writer;

ebs_html_table *ebs_html_weight_table(FILE *out, size_t event)
{
    g_autofree char *name = g_strdup_printf("weights-%zu", event);
    return ebs_html_table_new(out, name, sizeof(weight_row) / sizeof(int64_t));
}

static guint hash_row(const void *key)
{
    const weight_row *row = key;
    return (guint)(row->thread * 2654435761U + row->node * 8 + row->state);
}

static gboolean same_row(const void *first, const void *second)
{
    const weight_row *a = first, *b = second;
    return a->thread == b->thread && a->node == b->node && a->state == b->state;
}

static int by_thread_and_time(const void *first, const void *second)
{
    const weight_row *a = first, *b = second;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static void write_full_rows(const weight_writer *writer)
{
    g_array_sort(writer->full, by_thread_and_time);
    EBS_EACH(const weight_row, row, writer->full)
        ebs_html_table_add(writer->table, (const int64_t *)row);
    g_array_set_size(writer->full, 0);
}

/* The nearest whole step that is still inside the recording, if there is one. */
static int64_t rounded(const weight_writer *writer, int64_t time_ns)
{
    const ebs_view *view = writer->part->view;
    ebs_window range = ebs_html_range(view);
    int64_t step_ns = writer->step_ns;
    int64_t first = (range.start_ns + view->offset_ns + step_ns - 1) / step_ns;
    int64_t last = (range.end_ns + view->offset_ns - 1) / step_ns;
    return first > last ? time_ns : CLAMP((time_ns + step_ns / 2) / step_ns, first, last) * step_ns;
}

static void close_row(const weight_writer *writer, weight_row *row)
{
    if (!row->count)
        return;
    if (writer->step_ns)
        row->time = rounded(writer, row->time);
    g_array_append_val(writer->full, *row);
    if (writer->full->len == MOST_FULL_ROWS)
        write_full_rows(writer);
    row->count = row->weight = 0;
}

static void flush_rows(const weight_writer *writer)
{
    EBS_EACH(weight_row, row, writer->open)
        close_row(writer, row);
    write_full_rows(writer);
    g_hash_table_remove_all(writer->index);
    g_array_set_size(writer->open, 0);
}

static void merge_row(const weight_writer *writer, const weight_row *row)
{
    weight_row *open = g_hash_table_lookup(writer->index, row);
    if (!open) {
        if (writer->open->len == MOST_OPEN_ROWS)
            flush_rows(writer);
        g_array_append_val(writer->open, *row);
        g_hash_table_add(writer->index,
                         &g_array_index(writer->open, weight_row, writer->open->len - 1));
        return;
    }
    open->weight = (int64_t)((uint64_t)open->weight + (uint64_t)row->weight);
    if (g_rand_double(writer->random) * (double)open->weight <= (double)row->weight) {
        open->time = row->time;
        open->cpu = row->cpu;
    }
    if ((uint64_t)++open->count == writer->per_row)
        close_row(writer, open);
}

/* Running time that no sample stands for has no place in time but the thread's life. */
static void spread_over_life(const ebs_view *view, uint32_t id, weight_row *row)
{
    const ebs_thread *thread = ebs_result_thread(view->result, id);
    ebs_window range = ebs_html_range(view);
    int64_t start_ns = MAX(range.start_ns, thread->start_ns);
    int64_t end_ns =
        thread->end_ns == EBS_NO_TIME ? range.end_ns : MIN(range.end_ns, thread->end_ns);
    row->time = start_ns + view->offset_ns;
    row->length = MAX(end_ns - start_ns, 0);
}

static void add_weight(void *context, const ebs_weight *weight)
{
    const weight_writer *writer = context;
    const ebs_html_result *part = writer->part;
    if (!ebs_html_stacks_keep(part->stacks, weight))
        return;
    weight_row row = {.time = weight->time_ns + part->view->offset_ns,
                      .weight = (int64_t)weight->weight,
                      .count = 1,
                      .thread = (int64_t)part->first_thread + weight->thread,
                      .cpu = weight->cpu,
                      .state = weight->state,
                      .node = ebs_html_node(part->stacks, weight->stack, weight->state)};
    bool running = weight->state == EBS_SPAN_RUNNING;
    if (writer->shortest_ns && running && weight->stack == EBS_NONE)
        spread_over_life(part->view, weight->thread, &row);
    else if (writer->shortest_ns && !running && row.weight >= writer->shortest_ns)
        row.length = row.weight;
    if (writer->per_row == 1)
        ebs_html_table_add(writer->table, (const int64_t *)&row);
    else if (row.length)
        ebs_html_table_add(ebs_html_table_annex(writer->table), (const int64_t *)&row);
    else
        merge_row(writer, &row);
}

void ebs_html_add_weights(ebs_html_table *table, const ebs_html_result *part, const char *event,
                          const ebs_html_detail *detail)
{
    const ebs_measure *derived = ebs_derived_measure(event);
    bool lasts = derived && derived->is_time && derived->on_page;
    uint64_t per_row =
        derived && derived->from_switches ? detail->switches_per_row : detail->samples_per_row;
    if (g_str_equal(event, EBS_EVENT_CRITICAL_PATH)) /* its weights have no one time to keep */
        per_row = UINT64_MAX;
    g_autoptr(GArray) open =
        g_array_sized_new(FALSE, FALSE, sizeof(weight_row), per_row > 1 ? MOST_OPEN_ROWS : 0);
    g_autoptr(GHashTable) index = g_hash_table_new(hash_row, same_row);
    g_autoptr(GRand) random = g_rand_new_with_seed(part->index);
    g_autoptr(GArray) full = g_array_new(FALSE, FALSE, sizeof(weight_row));
    weight_writer writer = {.table = table,
                            .part = part,
                            .per_row = per_row,
                            .shortest_ns = lasts ? MAX(detail->shortest_span_ns, 1) : 0,
                            .open = open,
                            .index = index,
                            .full = full,
                            .random = random,
                            .step_ns = detail->merged_step_ns};
    ebs_view_scan_weights(part->view, event, add_weight, &writer);
    flush_rows(&writer);
}
