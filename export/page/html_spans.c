/* The page's spans. In a thinned page, each thread's and each CPU's short ones are summed. */
#include "export/page/html_page.h"

enum {
    RUNNABLE = EBS_SPAN_UNKNOWN + 1,
    STATES
};

typedef enum {
    SINGLE,
    THREAD_SUM,
    CPU_SUM
} row_kind;

/* In the order of SPANS in viewer/recording.js. */
typedef struct {
    int64_t end, length, absent, lead, thread, cpu, sum, state, leave, next, waker, resumed, node;
} span_row;

typedef struct {
    row_kind kind; /* SINGLE while it is empty */
    uint32_t thread;
    int32_t cpu;
    int64_t start_ns;
    int64_t end_ns;
    int64_t times[STATES];
} span_sum;

typedef struct {
    ebs_html_table *table;
    const ebs_html_result *part;
    int64_t shortest_ns;
    span_sum *by_thread;
    span_sum *by_cpu;
} span_writer;

ebs_html_table *ebs_html_span_table(FILE *out)
{
    return ebs_html_table_new(out, "spans", sizeof(span_row) / sizeof(int64_t));
}

/* The markers that stand in for a thread become -1, -2 and -3. */
static int64_t page_thread(const span_writer *writer, uint32_t id)
{
    return ebs_is_thread_id(id) ? (int64_t)writer->part->first_thread + id : (int32_t)id;
}

static void put_row(const span_writer *writer, span_row *row)
{
    row->end += writer->part->view->offset_ns;
    ebs_html_table_add(writer->table, (const int64_t *)row);
}

/* From the wake-up to getting a CPU, or -1. */
static int64_t lead_of(const ebs_span *span)
{
    if (span->woken_ns == EBS_NO_TIME)
        return -1;
    return (span->kind == EBS_SPAN_WAITING ? span->end_ns : span->start_ns) - span->woken_ns;
}

static void put_single(const span_writer *writer, const ebs_span *span)
{
    bool off_cpu = span->kind == EBS_SPAN_WAITING || span->kind == EBS_SPAN_PREEMPTED;
    int64_t lead = lead_of(span);
    span_row row = {
        .end = span->end_ns,
        .length = span->end_ns - span->start_ns,
        .lead = lead < 0 ? -EBS_TICK : lead, /* keeps the column's unit */
        .thread = page_thread(writer, span->thread),
        .cpu = span->cpu,
        .state = span->kind,
        .leave = span->leave,
        .next = page_thread(writer, span->next_thread),
        .waker = page_thread(writer, span->waker),
        .resumed = span->resumed_cpu,
        .node = ebs_html_node(writer->part->stacks, off_cpu ? span->stack : EBS_NONE, span->kind)};
    put_row(writer, &row);
}

static void flush_sum(const span_writer *writer, span_sum *sum)
{
    if (sum->kind == SINGLE)
        return;
    for (int state = 0; state < STATES; state++) {
        span_row row = {.end = sum->end_ns,
                        .length = sum->end_ns - sum->start_ns,
                        .absent = sum->end_ns - sum->start_ns - sum->times[state],
                        .thread = page_thread(writer, sum->thread),
                        .cpu = sum->cpu,
                        .sum = sum->kind,
                        .state = state};
        if (sum->times[state])
            put_row(writer, &row);
    }
    *sum = (span_sum){0};
}

static void add_to_sum(const span_writer *writer, span_sum *sum, row_kind kind,
                       const ebs_span *span)
{
    if (span->end_ns - sum->start_ns > writer->shortest_ns)
        flush_sum(writer, sum);
    if (sum->kind == SINGLE)
        *sum = (span_sum){kind, span->thread, kind == CPU_SUM ? span->cpu : -1,
                          .start_ns = span->start_ns};
    sum->start_ns = MIN(sum->start_ns, span->start_ns);
    sum->end_ns = MAX(sum->end_ns, span->end_ns);
    int64_t length = span->end_ns - span->start_ns;
    int64_t runnable = span->kind == EBS_SPAN_WAITING ? CLAMP(lead_of(span), 0, length) : 0;
    sum->times[span->kind] += length - runnable;
    sum->times[RUNNABLE] += runnable;
}

static void add_span(void *context, const ebs_span *whole)
{
    const span_writer *writer = context;
    ebs_span span;
    if (!ebs_export_clip(writer->part->view, whole, &span))
        return;
    span_sum *of_thread = &writer->by_thread[span.thread];
    span_sum *of_cpu =
        span.kind == EBS_SPAN_RUNNING && span.cpu >= 0 ? &writer->by_cpu[span.cpu] : NULL;
    if (span.end_ns - span.start_ns < writer->shortest_ns && span.kind != EBS_SPAN_UNKNOWN) {
        add_to_sum(writer, of_thread, THREAD_SUM, &span);
        if (of_cpu)
            add_to_sum(writer, of_cpu, CPU_SUM, &span);
        return;
    }
    flush_sum(writer, of_thread);
    if (of_cpu)
        flush_sum(writer, of_cpu);
    put_single(writer, &span);
}

void ebs_html_add_spans(ebs_html_table *table, const ebs_html_result *part,
                        const ebs_html_detail *detail)
{
    const ebs_view *view = part->view;
    guint threads = view->result->threads->len;
    g_autofree span_sum *sums = g_new0(span_sum, threads + EBS_MAX_CPUS);
    span_writer writer = {table, part, detail->shortest_span_ns, sums, sums + threads};
    ebs_view_scan_spans(view, add_span, &writer);
    for (guint i = 0; i < threads + EBS_MAX_CPUS; i++)
        flush_sum(&writer, &sums[i]);
}
