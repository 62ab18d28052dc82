/* The critical path, as the stretches of time in which it is on each thread. */
#include "analysis/path/trace.h"
#include "base/search.h"
#include "export/page/html_page.h"

/* In the order of PATH in viewer/path.js. */
typedef struct {
    int64_t start, length, absent, thread;
} path_row;

typedef struct {
    ebs_html_table *table;
    const ebs_html_result *part;
    int64_t shortest_ns;
    path_row open; /* in a thinned page, the sum of some short stretches */
} path_writer;

static void flush(path_writer *self)
{
    if (self->open.length)
        ebs_html_table_add(self->table, (const int64_t *)&self->open);
    self->open.length = 0;
}

static void add_stretch(path_writer *self, uint32_t thread, ebs_window time)
{
    path_row *open = &self->open;
    int64_t start = time.start_ns + self->part->view->offset_ns;
    int64_t end = time.end_ns + self->part->view->offset_ns;
    if (start >= end)
        return;
    if (open->length && end - open->start <= self->shortest_ns) {
        open->absent += start - (open->start + open->length);
        open->length = end - open->start;
        return;
    }
    flush(self);
    *open = (path_row){start, end - start, 0, (int64_t)self->part->first_thread + thread};
}

/* The path has no weight in a pause. */
static void add_while_sampling(path_writer *self, uint32_t thread, ebs_window time)
{
    const GArray *all = self->part->view->result->windows;
    const ebs_window *windows = (const ebs_window *)all->data;
    for (size_t i = EBS_COUNT_LEADING(k, all->len, windows[k].end_ns <= time.start_ns);
         i < all->len && windows[i].start_ns < time.end_ns; i++)
        add_stretch(self, thread,
                    (ebs_window){MAX(windows[i].start_ns, time.start_ns),
                                 MIN(windows[i].end_ns, time.end_ns)});
}

void ebs_html_put_path(FILE *out, const ebs_html_result *part, const ebs_html_detail *detail)
{
    if (!part->view->result->setup->has_switches)
        return;
    g_autoptr(ebs_path) path = ebs_trace_critical_path(part->view);
    g_autoptr(ebs_html_table) table =
        ebs_html_table_new(out, "path", sizeof(path_row) / sizeof(int64_t));
    path_writer self = {table, part, .shortest_ns = detail->shortest_span_ns};
    ebs_path_rewind(path);
    for (uint32_t id = 0; id < path->thread_count; id++) {
        ebs_thread_path *own = &path->threads[id];
        for (; own->at_hand.start_ns != INT64_MAX; ebs_thread_path_advance(own))
            add_while_sampling(&self, id, own->at_hand);
        flush(&self);
    }
}
