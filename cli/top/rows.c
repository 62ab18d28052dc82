#include "cli/top/rows.h"

#include <math.h>
#include <string.h>

#include "analysis/function_names.h"
#include "analysis/measures.h"
#include "analysis/profile/rows.h"
#include "analysis/profile/shares.h"
#include "analysis/schedule/thread_times.h"
#include "base/each.h"
#include "base/units.h"
#include "cli/print/metrics.h"

enum {
    PCT_DECIMALS = 4,
    METRIC_DECIMALS = 6,
    CALLER_LEVELS = 6,
};
#define LEAST_CALLER_PCT 1

/* What one row is made from. */
typedef struct {
    ebs_label label;
    const ebs_sums *sums; /* by series */
    uint32_t series;
    uint32_t depth;
    const ebs_thread_times *times;
    const ebs_timeline_row *cpu;
} subject;

/* One function fills a row and, run on a blank subject, declares the columns. */
typedef struct {
    const ebs_top_figures *figures;
    const ebs_profile *profile;
    ebs_key_set key; /* 0 for events */
    uint32_t series;
    ebs_sums *no_sums;
    GHashTable *unlisted; /* from the identity of a thread, process or CPU to its times */
    ebs_top_rows *rows;
    ebs_top_row *row; /* NULL while the columns are declared */
    guint filled;
} builder;

static const char *keep(const builder *self, const char *text)
{
    return text ? g_string_chunk_insert_const(self->rows->texts, text) : NULL;
}

static void put(builder *self, ebs_top_column column, const char *text, double value)
{
    if (self->row)
        self->row->cells[self->filled++] = (ebs_top_cell){keep(self, text), value};
    else
        g_array_append_val(self->rows->columns, column);
}

static void mark_minor(const builder *self)
{
    GArray *columns = self->rows->columns;
    if (!self->row)
        g_array_index(columns, ebs_top_column, columns->len - 1).is_minor = true;
}

static void put_text(builder *self, const char *name, const char *title, const char *text)
{
    put(self, (ebs_top_column){name, title, .is_text = true, .rises = true}, text, NAN);
}

static void put_id(builder *self, const char *name, const char *title, int32_t id)
{
    g_autofree char *text = id < 0 ? NULL : g_strdup_printf("%d", id);
    put(self, (ebs_top_column){name, title, .rises = true}, text, id < 0 ? NAN : (double)id);
}

static void put_pct(builder *self, const char *name, const char *title, double pct)
{
    put(self, (ebs_top_column){name, title, .decimals = PCT_DECIMALS},
        isnan(pct) ? NULL
        : pct == 0 ? "-"
                   : ebs_pct_figure(pct).text,
        pct);
}

static void put_amount(builder *self, const char *name, const char *title, double amount,
                       bool is_time)
{
    put(self, (ebs_top_column){.name = name, .title = title},
        amount > 0 ? ebs_weight_figure(amount, is_time).text : "-", amount);
}

static double per_second(const builder *self, double amount)
{
    return amount / ebs_seconds(MAX(self->profile->quality.elapsed_ns, 1));
}

/* 100% is one CPU, or one thread, for the whole window. */
static double pct_of_window(const builder *self, double ns)
{
    return 100 * per_second(self, ns) / EBS_SECOND;
}

static void put_rate(builder *self, const char *name, const char *title, double rate)
{
    g_autofree char *small = g_strdup_printf("%.1f", rate);
    put(self, (ebs_top_column){name, title, .decimals = 2},
        rate == 0   ? "-"
        : rate < 10 ? small
                    : ebs_weight_figure(rate, false).text,
        rate);
}

static bool has_times(const builder *self)
{
    return self->key & (EBS_BY_THREAD | EBS_BY_PROCESS | EBS_BY_CPU) &&
           ebs_selection_origin(self->figures->selection)->has_switches;
}

static void put_weights(builder *self, const subject *what)
{
    const ebs_profile *profile = self->profile;
    const ebs_sums *sums = &what->sums[what->series];
    bool is_time = ebs_profile_event(profile, what->series)->is_clock;
    bool has_totals = self->key & EBS_BY_PLACE, is_tree = self->rows->is_tree;
    const ebs_measure *derived = ebs_derived_measure(profile->query.event);
    bool by_total = has_totals && (is_tree || (derived && derived->by_total));
    double amount = (double)(by_total ? sums->total : sums->self);

    put_text(self, "event", NULL, profile->events->pdata[what->series]);
    put_amount(self, "samples", NULL, (double)sums->samples, false);
    if (!self->row)
        self->rows->lead = self->rows->columns->len + by_total;
    put_pct(self, "self_pct", is_tree ? NULL : "self",
            ebs_profile_pct(profile, what->series, sums->self));
    put_pct(self, "total_pct", has_totals ? "total" : NULL,
            ebs_profile_pct(profile, what->series, sums->total));
    put_pct(self, "error_pct", NULL, ebs_profile_error_pct(profile, what->sums, what->series));
    put_amount(self, "self", NULL, (double)sums->self, false);
    put_amount(self, "total", NULL, (double)sums->total, false);
    put_amount(self, NULL, is_time ? "time" : "count", amount, is_time);
    mark_minor(self);
    if (!is_time)
        put_rate(self, NULL, "count/s", per_second(self, amount));
    else if (!derived && !has_times(self))
        put_pct(self, NULL, "running", pct_of_window(self, amount));
    EBS_EACH(const ebs_series_metric, metric, profile->metrics) {
        double value = ebs_profile_metric(profile, what->sums, metric, by_total).value;
        put(self,
            (ebs_top_column){metric->name, metric->depth ? NULL : metric->name,
                             .decimals = METRIC_DECIMALS},
            ebs_metric_figure(value, metric->unit).text, value);
    }
}

static void put_thread_times(builder *self, const ebs_thread_times *times)
{
    static const ebs_thread_times none;
    const int64_t *ns = (times = times ?: &none)->ns;
    if (!self->row && !ebs_selection_origin(self->figures->selection)->events->len)
        self->rows->lead = self->rows->columns->len;
    put_pct(self, "running_pct", "running", pct_of_window(self, (double)ns[EBS_STATE_RUNNING]));
    put_pct(self, "ready_pct", "ready",
            pct_of_window(self, (double)(ns[EBS_STATE_PREEMPTED] + ns[EBS_STATE_RUNNABLE])));
    put_pct(self, "waiting_pct", "waiting", pct_of_window(self, (double)ns[EBS_STATE_WAITING]));
    mark_minor(self);
    put_rate(self, "switches_per_s", "switches/s", per_second(self, (double)times->switches));
    mark_minor(self);
}

static void put_cpu_times(builder *self, const ebs_timeline_row *cpu)
{
    put_pct(self, "average_pct", "busy", cpu ? cpu->average_pct : NAN);
    put_pct(self, "maximum_pct", "peak", cpu ? cpu->maximum_pct : NAN);
}

static void put_key(builder *self, const subject *what)
{
    const ebs_label *label = &what->label;
    if (self->key & EBS_BY_PROCESS) {
        put_id(self, "pid", "pid", label->number[EBS_LABEL_PID]);
        put_text(self, "name", "name", label->text[EBS_LABEL_PROCESS_NAME]);
        put_text(self, "command", "command",
                 what->times ? what->times->group.command : label->text[EBS_LABEL_COMMAND]);
        return;
    }
    bool is_group = !(self->key & EBS_BY_PLACE);
    for (const ebs_key_column *column = self->figures->query.key->columns; column->name; column++) {
        const char *title = is_group && column->in_table ? column->name : NULL;
        if (column->kind == EBS_COLUMN_TEXT)
            put_text(self, column->name, title, label->text[column->field]);
        else if (column->kind == EBS_COLUMN_NUMBER)
            put_id(self, column->name, title, label->number[column->field]);
    }
}

static void put_place(builder *self, const subject *what)
{
    const ebs_label *place = &what->label;
    if (self->rows->is_tree)
        put_text(self, NULL, "is a", place->text[EBS_LABEL_RELATION]);
    put_text(self, NULL, "module", place->text[EBS_LABEL_MODULE]);
    if (self->key & EBS_BY_LINE) {
        const char *path = place->text[EBS_LABEL_SOURCE];
        g_autofree char *file = path ? g_path_get_basename(path) : NULL;
        g_autofree char *line =
            path ? g_strdup_printf("%s:%d", file, place->number[EBS_LABEL_LINE]) : NULL;
        put_text(self, NULL, "line", line);
    }
    if (self->key & EBS_BY_MODULE)
        return;
    g_autofree char *name = ebs_brief_name(place->text[EBS_LABEL_FUNCTION] ?: "");
    g_autofree char *indented = g_strdup_printf("%*s%s", 2 * (int)what->depth, "", name);
    put_text(self, NULL, "function", indented);
}

static void put_event(builder *self, const subject *what)
{
    const ebs_sums *sums = &what->sums[what->series];
    const ebs_event_quality *event =
        self->row ? ebs_profile_event(self->profile, what->series) : &(ebs_event_quality){0};
    double rate = per_second(self, (double)sums->self);
    put_amount(self, "samples", "samples", (double)sums->samples, false);
    if (!self->row)
        self->rows->lead = self->rows->columns->len;
    put_amount(self, "self", "count", (double)sums->self, event->is_clock);
    if (event->is_clock)
        put_amount(self, NULL, NULL, rate, true);
    else
        put_rate(self, "per_s", "count/s", rate);
    put_text(self, "event", "event", event->name);
}

static void put_cells(builder *self, const subject *what)
{
    if (!self->key) {
        put_event(self, what);
        return;
    }
    if (self->key & EBS_BY_CPU)
        put_key(self, what);
    put_weights(self, what);
    if (has_times(self) && self->key & EBS_BY_CPU)
        put_cpu_times(self, what->cpu);
    else if (has_times(self))
        put_thread_times(self, what->times);
    if (self->key & EBS_BY_CPU)
        self->rows->lead = 0;
    else
        put_key(self, what);
    if (self->key & EBS_BY_PLACE)
        put_place(self, what);
}

static const char *keep_number(const builder *self, int32_t number)
{
    g_autofree char *text = g_strdup_printf("%d", number);
    return keep(self, text);
}

static const char *identify(const builder *self, const subject *what)
{
    const ebs_label *label = &what->label;
    if (!self->key)
        return self->profile->events->pdata[what->series];
    if (self->key & EBS_BY_THREAD)
        return label->text[EBS_LABEL_THREAD] ?: "";
    if (self->key & (EBS_BY_PROCESS | EBS_BY_CPU))
        return keep_number(self,
                           label->number[self->key & EBS_BY_CPU ? EBS_LABEL_CPU : EBS_LABEL_PID]);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%u %d", what->depth, label->number[EBS_LABEL_LINE]);
    for (int i = 0; i < EBS_LABEL_TEXTS; i++)
        g_string_append(g_string_append_c(text, '\n'), label->text[i] ?: "");
    return keep(self, text->str);
}

/* Behind a function lie its callers, and behind a group its functions. */
static ebs_top_query query_behind(const builder *self, const subject *what)
{
    ebs_top_query query = self->figures->query;
    const ebs_label *label = &what->label;
    if (!self->key)
        query.event = self->profile->events->pdata[what->series];
    else if (self->key & (EBS_BY_FUNCTION | EBS_BY_LINE))
        query.function = keep(self, label->text[EBS_LABEL_FUNCTION]);
    else if (self->key & EBS_BY_THREAD)
        query.thread = keep_number(self, label->number[EBS_LABEL_TID]);
    else if (self->key & EBS_BY_PROCESS)
        query.pid = keep_number(self, label->number[EBS_LABEL_PID]);
    else if (self->key & EBS_BY_CPU)
        query.cpu = keep_number(self, label->number[EBS_LABEL_CPU]);
    else if (self->key & EBS_BY_REGION)
        query.region = keep(self, label->text[EBS_LABEL_REGION]);
    else
        return query;
    query.key = ebs_top_key(EBS_BY_FUNCTION);
    return query;
}

static void add_row(builder *self, const subject *what)
{
    self->row = g_malloc(sizeof(ebs_top_row) + self->rows->columns->len * sizeof(ebs_top_cell));
    self->row->identity = keep(self, identify(self, what));
    self->row->opens = query_behind(self, what);
    self->row->activity = what->times ? (double)what->times->ns[EBS_STATE_RUNNING]
                                      : (double)what->sums[what->series].total;
    self->filled = 0;
    put_cells(self, what);
    g_ptr_array_add(self->rows->rows, self->row);
}

static subject blank_subject(const builder *self)
{
    return (subject){.label = EBS_BLANK_LABEL, .sums = self->no_sums, .series = self->series};
}

static bool is_wanted_relative(const builder *self, const ebs_row *row)
{
    if (g_strcmp0(row->place->text[EBS_LABEL_RELATION], "caller") != 0)
        return row->depth <= 1;
    double pct = ebs_profile_pct(self->profile, self->series, row->sums[self->series].total);
    return !row->depth || (row->depth < CALLER_LEVELS && pct >= LEAST_CALLER_PCT);
}

static void add_profile_row(void *context, const ebs_row *row)
{
    builder *self = context;
    if (self->rows->is_tree && !is_wanted_relative(self, row))
        return;
    subject what = {*row->place, row->sums, self->series, .depth = row->depth};
    const char *identity = identify(self, &what);
    const subject *known = g_hash_table_lookup(self->unlisted, identity);
    if (known) {
        what.times = known->times;
        what.cpu = known->cpu;
        g_hash_table_remove(self->unlisted, identity);
    }
    add_row(self, &what);
}

static void note_unlisted(builder *self, const subject *what)
{
    g_hash_table_insert(self->unlisted, (char *)identify(self, what),
                        g_memdup2(what, sizeof *what));
}

/* A thread that only waits, or an idle CPU, has no samples but still has a row. */
static void note_times(builder *self)
{
    EBS_EACH(const ebs_thread_times, times, self->figures->times) {
        subject what = blank_subject(self);
        what.times = times;
        what.label.text[EBS_LABEL_THREAD] = times->group.label;
        what.label.text[EBS_LABEL_THREAD_NAME] = times->group.name;
        what.label.text[EBS_LABEL_PROCESS_NAME] = times->group.name;
        what.label.number[EBS_LABEL_TID] = times->group.tid;
        what.label.number[EBS_LABEL_PID] = times->group.pid;
        note_unlisted(self, &what);
    }
    if (!(self->key & EBS_BY_CPU))
        return;
    EBS_EACH(const ebs_timeline_row, cpu, self->figures->cpus) {
        subject what = blank_subject(self);
        what.cpu = cpu;
        what.label.number[EBS_LABEL_CPU] = cpu->series->group.cpu;
        note_unlisted(self, &what);
    }
}

static ebs_error *add_rows(builder *self)
{
    if (!self->key) {
        for (uint32_t series = 0; series < self->profile->events->len; series++)
            add_row(self, &(subject){EBS_BLANK_LABEL, self->profile->whole, .series = series});
        return NULL;
    }
    note_times(self);
    g_autoptr(ebs_rows) rows = NULL;
    EBS_TRY(ebs_rows_new(self->profile, &(ebs_row_choice){.series = self->series}, &rows));
    EBS_TRY(ebs_rows_visit(rows, add_profile_row, self));
    EBS_EACH_VALUE(const subject, what, self->unlisted)
        add_row(self, what);
    return NULL;
}

ebs_error *ebs_top_rows_new(const ebs_top_figures *figures, uint32_t series, ebs_top_rows **out)
{
    g_autoptr(ebs_top_rows) rows = g_new(ebs_top_rows, 1);
    *rows = (ebs_top_rows){.columns = g_array_new(FALSE, FALSE, sizeof(ebs_top_column)),
                           .rows = g_ptr_array_new_with_free_func(g_free),
                           .is_tree = figures->query.function,
                           .texts = g_string_chunk_new(16 * EBS_KIB)};
    g_autofree ebs_sums *no_sums = g_new0(ebs_sums, figures->profile->ledger->series + 1);
    g_autoptr(GHashTable) unlisted = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    builder self = {figures,     figures->profile, figures->query.key ? figures->query.key->bit : 0,
                    series,      no_sums,          unlisted,
                    .rows = rows};
    subject blank = blank_subject(&self);
    put_cells(&self, &blank);
    EBS_TRY(add_rows(&self));
    *out = g_steal_pointer(&rows);
    return NULL;
}

void ebs_top_rows_free(ebs_top_rows *rows)
{
    if (!rows)
        return;
    g_array_unref(rows->columns);
    g_ptr_array_unref(rows->rows);
    g_string_chunk_free(rows->texts);
    g_free(rows);
}

guint ebs_top_find_column(const ebs_top_rows *rows, const char *name)
{
    for (guint i = 0; name && i < rows->columns->len; i++)
        if (g_strcmp0(ebs_top_column_at(rows, i)->title, name) == 0)
            return i;
    return rows->lead;
}

typedef struct {
    guint column;
    int direction;
} ordering;

static int compare_cells(const ebs_top_cell *a, const ebs_top_cell *b)
{
    if (isnan(a->value) && isnan(b->value))
        return strverscmp(a->text ?: "", b->text ?: "");
    if (isnan(a->value) || isnan(b->value))
        return isnan(a->value) ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

/* Equal rows keep one order, so that they do not change places at each refresh. */
static int compare_rows(const void *a, const void *b, void *context)
{
    const ordering *by = context;
    const ebs_top_row *left = *(ebs_top_row *const *)a, *right = *(ebs_top_row *const *)b;
    int order = by->direction * compare_cells(&left->cells[by->column], &right->cells[by->column]);
    if (!order && left->activity != right->activity)
        return left->activity < right->activity ? 1 : -1;
    return order ?: strverscmp(left->identity, right->identity);
}

void ebs_top_rows_sort(ebs_top_rows *rows, guint column, bool reversed)
{
    ordering by = {column, ebs_top_column_at(rows, column)->rises != reversed ? 1 : -1};
    if (!rows->is_tree)
        g_ptr_array_sort_with_data(rows->rows, compare_rows, &by);
}

bool ebs_top_row_matches(const ebs_top_rows *rows, const ebs_top_row *row, const char *text)
{
    for (guint i = 0; i < rows->columns->len; i++) {
        const ebs_top_column *column = ebs_top_column_at(rows, i);
        if (column->title && column->rises && strcasestr(row->cells[i].text ?: "", text))
            return true;
    }
    return !*text;
}
