#include <linux/perf_event.h>
#include <math.h>

#include "analysis/measures.h"
#include "base/each.h"
#include "cli/print/figures.h"
#include "cli/print/metrics.h"
#include "cli/print/report_print.h"

enum {
    DEEPEST_FULL_INDENT = 16,
    ROWS_OF_A_THIN_TREE = 40
};

typedef struct {
    const ebs_report *report;
    ebs_table *table;
    uint32_t series;    /* that the shares are of */
    bool alone;         /* a tracepoint or probe, which has a table of its own */
    bool by_total;      /* which figure the other events and the metrics show */
    bool has_totals;    /* they can differ from self */
    bool compact;       /* an only callee goes straight under its caller */
    GPtrArray *indents; /* by depth: what is drawn in front of the rows there */
} layout;

static bool is_tree(const layout *self)
{
    return self->report->profile->query.shape != EBS_FLAT;
}

/* Where every hit is a sample, nothing is estimated. */
static bool has_error_bars(const layout *self)
{
    const ebs_sums *whole = &self->report->profile->whole[self->series];
    return whole->squares > 0 && !(self->alone && whole->samples == whole->self);
}

static bool shows_event(const layout *self, uint32_t series)
{
    return self->alone ? series == self->series
                       : !ebs_profile_only_feeds_metrics(self->report->profile, series);
}

/* There is room for a tree's first level, and for the parts of a metric that was asked for. On a
 * hybrid CPU, a kind of core that hardly ran would only add empty columns. */
static bool has_column(const ebs_profile *profile, const ebs_series_metric *metric)
{
    return metric->depth <= (profile->metric_only ? 1 : 0) &&
           (ebs_formula_is_ratio(metric->formula) || profile->metric_only ||
            profile->whole[metric->row_series].samples >= EBS_FEWEST_SAMPLES);
}

static bool has_means(const ebs_profile *profile)
{
    const ebs_measure *derived = ebs_derived_measure(profile->query.event);
    return derived && derived->of_accesses;
}

static void add_columns(const layout *self)
{
    const ebs_profile *profile = self->report->profile;
    ebs_table *table = self->table;
    ebs_report_key_columns(self->report->keys, EBS_KEYS_GROUPS, table);
    ebs_table_column(table, "self", EBS_ALIGN_RIGHT);
    if (has_error_bars(self))
        ebs_table_column(table, "+/-", EBS_ALIGN_RIGHT);
    if (self->has_totals)
        ebs_table_column(table, "total", EBS_ALIGN_RIGHT);
    for (guint i = 0; i < profile->events->len; i++)
        if (shows_event(self, i))
            ebs_table_column(table, profile->events->pdata[i], EBS_ALIGN_RIGHT);
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        if (has_column(profile, metric))
            ebs_table_column(table, metric->name, EBS_ALIGN_RIGHT);
    if (has_means(profile))
        ebs_table_column(table, "each", EBS_ALIGN_RIGHT);
    if (profile->from_switches) {
        ebs_table_column(table, "preemption", EBS_ALIGN_RIGHT);
        ebs_table_column(table, "synchronization", EBS_ALIGN_RIGHT);
    }
    if (self->compact)
        ebs_table_column(table, "depth", EBS_ALIGN_RIGHT);
    ebs_report_place_columns(self->report->keys, table);
}

static void put_amount(const layout *self, const ebs_sums *sums, bool is_clock)
{
    uint64_t amount = self->by_total ? sums->total : sums->self;
    ebs_table_text(self->table, amount ? ebs_weight_figure((double)amount, is_clock).text : "-");
}

static void put_share(const layout *self, uint64_t weight)
{
    double pct = ebs_profile_pct(self->report->profile, self->series, weight);
    ebs_table_text(self->table, weight ? ebs_pct_figure(pct).text : "-");
}

/* An inlined part is a piece of its function's self, and has no total. */
static void put_figures(const layout *self, const ebs_sums *sums, bool is_part)
{
    const ebs_profile *profile = self->report->profile;
    const ebs_sums *own = &sums[self->series];
    put_share(self, own->self);
    if (has_error_bars(self) && own->squares > 0)
        ebs_table_real(self->table, ebs_profile_error_pct(profile, sums, self->series), 1);
    else if (has_error_bars(self))
        ebs_table_empty(self->table);
    if (self->has_totals && is_part)
        ebs_table_empty(self->table);
    else if (self->has_totals)
        put_share(self, own->total);
    for (guint i = 0; i < profile->events->len; i++)
        if (shows_event(self, i))
            put_amount(self, &sums[i], ebs_profile_event(profile, i)->is_clock);
    EBS_EACH(const ebs_series_metric, metric, profile->metrics) {
        if (!has_column(profile, metric))
            continue;
        ebs_estimate estimate = ebs_profile_metric(profile, sums, metric, self->by_total);
        ebs_table_text(self->table, ebs_estimate_figure(estimate, metric->unit).text);
    }
    if (has_means(profile))
        ebs_table_real(self->table,
                       sums->samples ? (double)sums->self / (double)sums->samples : NAN, 1);
    for (int i = EBS_SERIES_PREEMPTION; profile->from_switches && i < EBS_SWITCH_SERIES; i++)
        put_amount(self, &sums[i], ebs_profile_event(profile, 0)->is_clock);
}

/* Returns what goes in front of the row's name, and notes what goes in front of those below it. */
static char *draw_branches(const layout *self, const ebs_row *row)
{
    bool unicode = g_get_charset(NULL);
    const char *branch = row->last ? (unicode ? "└ " : "`-") : (unicode ? "├ " : "|-");
    const char *below = row->last ? "  " : unicode ? "│ " : "| ";
    bool in_line = self->compact && row->first && row->last;
    if (in_line || (!row->depth && !self->compact))
        branch = below = "";
    const char *indent = row->depth ? self->indents->pdata[row->depth - 1] : "";
    g_ptr_array_set_size(self->indents, (int)row->depth);
    g_ptr_array_add(self->indents, g_strconcat(indent, below, NULL));
    return g_strconcat(indent, branch, NULL);
}

static void note_depth(void *context, const ebs_row *row)
{
    ((layout *)context)->compact |= row->depth > DEEPEST_FULL_INDENT;
}

static void put_row(void *context, const ebs_row *row)
{
    const layout *self = context;
    ebs_report_key_cells(self->report->keys, EBS_KEYS_GROUPS, row, self->table);
    bool is_part = !is_tree(self) && row->depth;
    put_figures(self, row->sums, is_part);
    if (self->compact)
        ebs_table_integer(self->table, row->depth);
    g_autofree char *branches = is_part ? g_strdup(EBS_INLINED_MARK) : draw_branches(self, row);
    ebs_report_place_cells(self->report->keys, row->place, branches, self->table);
}

static ebs_error *choose_rows(const layout *self, ebs_rows **rows)
{
    const ebs_report *report = self->report;
    ebs_row_choice choice = report->choice;
    choice.series = self->series;
    choice.any_series = !self->alone;
    EBS_TRY(ebs_rows_new(report->profile, &choice, rows));
    if (ebs_rows_count(*rows) || !ebs_rows_left_out(*rows) || !report->never_empty)
        return NULL;
    g_clear_pointer(rows, ebs_rows_free);
    choice.least_pct = 0;
    choice.limit = ROWS_OF_A_THIN_TREE;
    return ebs_rows_new(report->profile, &choice, rows);
}

static ebs_error *print_table(layout self, size_t *left_out)
{
    const ebs_report *report = self.report;
    const ebs_profile *profile = report->profile;
    g_autoptr(ebs_rows) rows = NULL;
    EBS_TRY(choose_rows(&self, &rows));
    *left_out += ebs_rows_left_out(rows);
    g_autoptr(ebs_table) table = ebs_table_new(report->out, EBS_FORMAT_TABLE);
    g_autoptr(GPtrArray) indents = g_ptr_array_new_with_free_func(g_free);
    self.table = table;
    self.indents = indents;
    self.by_total =
        is_tree(&self) ? profile->query.shape != EBS_BOTTOM_UP : report->choice.by_total;
    self.has_totals =
        !profile->query.leaves_only && profile->query.keys & EBS_BY_PLACE &&
        (is_tree(&self) || profile->from_switches || profile->quality.samples_with_stacks);
    if (is_tree(&self))
        EBS_TRY(ebs_rows_visit(rows, note_depth, &self));
    add_columns(&self);
    return ebs_rows_visit(rows, put_row, &self);
}

/* Tracepoints and probes are each hit in a place of their own, and a wildcard brings dozens, so
 * side by side they would make a wide table that is nearly empty. */
static bool has_only_hits(const ebs_profile *profile)
{
    const ebs_setup *setup = ebs_selection_setup(profile->selection, 0);
    EBS_EACH(const ebs_recorded_event, event, setup->events) {
        size_t size = 0;
        const uint32_t *type = event->attr ? g_bytes_get_data(event->attr, &size) : NULL;
        if (size < sizeof *type || *type != PERF_TYPE_TRACEPOINT)
            return false;
    }
    return profile->events->len && !profile->metrics->len &&
           !ebs_derived_measure(profile->query.event);
}

ebs_error *ebs_report_print_table(const ebs_report *report, size_t *left_out)
{
    const ebs_profile *profile = report->profile;
    *left_out = 0;
    if (!has_only_hits(profile))
        return print_table((layout){.report = report}, left_out);
    for (uint32_t series = 0, printed = 0; series < profile->events->len; series++) {
        if (!profile->whole[series].self)
            continue;
        if (printed++)
            fputc('\n', report->out);
        EBS_TRY(print_table((layout){report, .series = series, .alone = true}, left_out));
    }
    return NULL;
}
