#include "analysis/counts/counts.h"

#include <math.h>

#include "base/each.h"
#include "base/multiplexing.h"
#include "base/units.h"
#include "result/counts.h"
#include "result/metric.h"

typedef struct {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
    bool is_present;
} sum;

struct ebs_counts {
    const ebs_setup *setup;
    GTree *scopes; /* for each ebs_count_scope, an array of sums by repeat and then by event */
    unsigned repeats;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The scope of all threads and CPUs comes last. */
static int compare_scopes(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const ebs_count_scope *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
                                  : COMPARE((uint32_t)a->cpu, (uint32_t)b->cpu);
}

ebs_counts *ebs_counts_new(const ebs_setup *setup)
{
    ebs_counts counts = {
        setup, g_tree_new_full(compare_scopes, NULL, g_free, (GDestroyNotify)g_array_unref), 0};
    return g_memdup2(&counts, sizeof counts);
}

void ebs_counts_free(ebs_counts *counts)
{
    if (!counts)
        return;
    g_tree_unref(counts->scopes);
    g_free(counts);
}

unsigned ebs_counts_repeats(const ebs_counts *counts)
{
    return counts->repeats;
}

void ebs_counts_add(ebs_counts *counts, const ebs_recorded_count *count, ebs_key_set keys,
                    bool by_interval, const GArray *threads)
{
    ebs_count_scope scope = {by_interval ? count->start_ns : 0, by_interval ? count->end_ns : 0,
                             EBS_NONE, keys & EBS_BY_CPU ? count->cpu : -1};
    if (keys & EBS_BY_THREAD)
        scope.thread = count->thread;
    else if (keys & EBS_BY_PROCESS && count->thread != EBS_NONE)
        scope.thread = g_array_index(threads, ebs_thread, count->thread).process;
    GArray *sums = g_tree_lookup(counts->scopes, &scope);
    if (!sums) {
        sums = g_array_new(FALSE, TRUE, sizeof(sum));
        g_tree_insert(counts->scopes, g_memdup2(&scope, sizeof scope), sums);
    }
    guint events = counts->setup->events->len;
    g_array_set_size(sums, MAX(sums->len, (count->repeat + 1) * events));
    counts->repeats = MAX(counts->repeats, count->repeat + 1);
    sum *own = &g_array_index(sums, sum, count->repeat * events + count->event);
    *own = (sum){own->value + count->value, own->enabled_ns + count->enabled_ns,
                 own->running_ns + count->running_ns, true};
}

typedef struct {
    ebs_counts *counts;
    const ebs_view *view;
    ebs_key_set keys;
    int64_t interval_ns;
    bool leaves_out_threads;
    bool has_threads, has_cpus; /* as far as the scan has seen */
} view_scan;

/* Counts cannot be divided, so each goes where its middle lies. */
static void add_recorded(void *context, const ebs_recorded_count *recorded)
{
    view_scan *scan = context;
    const ebs_view *view = scan->view;
    ebs_recorded_count count = *recorded;
    scan->has_threads |= count.thread != EBS_NONE;
    scan->has_cpus |= count.cpu >= 0;
    int64_t middle_ns = count.start_ns / 2 + count.end_ns / 2;
    bool is_elapsed =
        g_str_equal(ebs_result_event(view->result, count.event)->name, EBS_ELAPSED_TIME);
    bool is_chosen =
        (count.thread == EBS_NONE ? !scan->leaves_out_threads : view->threads[count.thread]) &&
        (!view->cpus || (count.cpu >= 0 && view->cpus[count.cpu]));
    if (middle_ns < view->from_ns || middle_ns >= view->to_ns || !(is_chosen || is_elapsed) ||
        count.repeat >= EBS_MOST_REPEATS)
        return;
    if (scan->interval_ns) {
        count.start_ns = middle_ns / scan->interval_ns * scan->interval_ns;
        count.end_ns = count.start_ns + scan->interval_ns;
    }
    ebs_counts_add(scan->counts, &count, scan->keys, scan->interval_ns, view->result->threads);
}

ebs_error *ebs_counts_add_view(ebs_counts *counts, const ebs_view *view, ebs_key_set keys,
                               int64_t interval_ns)
{
    ebs_result *result = view->result;
    view_scan scan = {.counts = counts, .view = view, .keys = keys, .interval_ns = interval_ns};
    for (guint id = 0; id < result->threads->len; id++)
        scan.leaves_out_threads |= !view->threads[id];
    ebs_result_scan_counts(result, 0, EBS_FOREVER, add_recorded, &scan);
    const char *lacking = !scan.has_threads && keys & (EBS_BY_THREAD | EBS_BY_PROCESS) ? "thread"
                          : !scan.has_cpus && (keys & EBS_BY_CPU || view->cpus)        ? "cpu"
                                                                                       : NULL;
    return lacking ? ebs_error_usage("%s was not counted by %s; use 'ebs stat --by %s -o FILE'",
                                     result->path, lacking, lacking)
                   : NULL;
}

/* One row's values over the repeats, by Welford's method. */
typedef struct {
    double lowest, highest;
    uint64_t enabled_ns, running_ns;
} row_range;

static void add_value(ebs_count_row *row, row_range *range, double value)
{
    if (isnan(value))
        return;
    if (!row->repeats++)
        row->value = range->lowest = range->highest = value;
    double distance = value - row->value;
    row->value += distance / row->repeats;
    row->squares += distance * (value - row->value);
    range->lowest = fmin(range->lowest, value);
    range->highest = fmax(range->highest, value);
    if (row->repeats > 1)
        row->spread_pct =
            row->value ? 100 * (range->highest - range->lowest) / fabs(row->value) : 0;
}

static double value_of(const sum *own)
{
    double fraction = ebs_running_fraction(own->running_ns, own->enabled_ns);
    return own->is_present && fraction > 0 ? (double)ebs_scale_count(own->value, fraction) : NAN;
}

static double elapsed_s(const ebs_counts *counts, const ebs_count_scope *scope, guint repeat)
{
    const GArray *events = counts->setup->events;
    const GArray *sums =
        g_tree_lookup(counts->scopes, &(ebs_count_scope){scope->start_ns, 0, EBS_NONE, -1});
    uint32_t id = ebs_operand_event(events, EBS_ELAPSED_TIME);
    if (!sums || id == EBS_NONE || repeat * events->len >= sums->len)
        return NAN;
    return value_of(&g_array_index(sums, sum, repeat * events->len + id)) / EBS_SECOND;
}

/* A metric is present where its events are, and is as little counted as the worst of them. */
static void describe_metric(const ebs_setup *setup, const ebs_metric *metric, ebs_count_row *rows,
                            ebs_count_row *row)
{
    g_autoptr(ebs_formula) formula = NULL;
    ebs_error_free(ebs_formula_parse(metric->formula, &formula, NULL));
    row->is_present = true;
    for (size_t i = 0; formula && i < ebs_formula_operand_count(formula); i++) {
        uint32_t id = ebs_operand_event(setup->events, ebs_formula_operand(formula, i));
        if (id == EBS_NONE)
            continue;
        row->is_present &= rows[id].is_present;
        row->running_pct = fmin(row->running_pct, rows[id].running_pct);
    }
}

static GArray *blank_rows(const ebs_setup *setup)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ebs_count_row));
    ebs_count_row row = {.value = NAN, .running_pct = 100, .spread_pct = NAN};
    EBS_EACH(const ebs_recorded_event, event, setup->events) {
        row.name = event->name;
        row.is_clock = event->is_clock;
        row.unit = event->is_clock ? "ns" : "";
        g_array_append_val(rows, row);
    }
    row.is_clock = false;
    row.is_metric = true;
    EBS_EACH(const ebs_metric, metric, setup->metrics) {
        row.name = metric->name;
        row.unit = metric->unit;
        row.depth = ebs_metric_depth(setup->metrics, metric);
        g_array_append_val(rows, row);
    }
    return rows;
}

/* On a hybrid CPU an event belongs to one kind of core, which the program may never have run on. If
 * it did in some repeats, the others count as zeros in the mean. */
static bool never_ran(const GArray *events, const GArray *sums, guint id)
{
    const char *pmu = g_array_index(events, ebs_recorded_event, id).pmu;
    for (guint i = id; i < sums->len; i += events->len) {
        const sum *own = &g_array_index(sums, sum, i);
        if (own->running_ns || own->value)
            return false;
    }
    return pmu && *pmu;
}

static GArray *rows_of(const ebs_counts *counts, const ebs_count_scope *scope, const GArray *sums)
{
    const ebs_setup *setup = counts->setup;
    guint events = setup->events->len;
    GArray *all = blank_rows(setup);
    ebs_count_row *rows = (ebs_count_row *)all->data;
    g_autofree row_range *ranges = g_new0(row_range, all->len);
    g_autofree double *values = g_new(double, events);
    g_autofree bool *is_unrun = g_new(bool, events);
    for (guint id = 0; id < events; id++)
        is_unrun[id] = never_ran(setup->events, sums, id);
    for (guint repeat = 0; repeat < sums->len / events; repeat++) {
        for (guint id = 0; id < events; id++) {
            const sum *own = &g_array_index(sums, sum, repeat * events + id);
            values[id] = is_unrun[id] ? NAN : value_of(own);
            add_value(&rows[id], &ranges[id], values[id]);
            rows[id].is_present |= own->is_present;
            ranges[id].enabled_ns += own->enabled_ns;
            ranges[id].running_ns += own->running_ns;
        }
        for (guint i = 0; i < setup->metrics->len; i++)
            add_value(&rows[events + i], &ranges[events + i],
                      ebs_metric_value(&g_array_index(setup->metrics, ebs_metric, i), setup->events,
                                       values, elapsed_s(counts, scope, repeat)));
    }
    for (guint id = 0; id < events; id++)
        rows[id].running_pct =
            is_unrun[id] ? 0
                         : 100 * ebs_running_fraction(ranges[id].running_ns, ranges[id].enabled_ns);
    for (guint i = 0; i < setup->metrics->len; i++)
        describe_metric(setup, &g_array_index(setup->metrics, ebs_metric, i), rows,
                        &rows[events + i]);
    return all;
}

void ebs_counts_visit(const ebs_counts *counts, ebs_count_rows_visitor visit, void *context)
{
    for (GTreeNode *node = g_tree_node_first(counts->scopes); node; node = g_tree_node_next(node)) {
        const ebs_count_scope *scope = g_tree_node_key(node);
        g_autoptr(GArray) rows = rows_of(counts, scope, g_tree_node_value(node));
        visit(context, scope, rows);
    }
}
