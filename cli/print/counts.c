#include "cli/print/counts.h"

#include <math.h>
#include <string.h>

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/print/aligned.h"
#include "result/counts.h"

enum {
    FIGURE_WIDTH = 9,
    METRIC_DECIMALS = 6
};

typedef struct {
    ebs_count_printer *printer;
    const GArray *threads;
    const char *file;
    bool repeated;
} printing;

ebs_figure ebs_count_row_figure(const ebs_count_row *row, double value)
{
    if (isnan(value))
        return (ebs_figure){"-"};
    if (row->is_metric)
        return g_str_equal(row->unit, "%") ? ebs_pct_figure(value) : ebs_ratio_figure(value);
    return row->is_clock ? ebs_weight_figure(value, true)
                         : ebs_count_figure((uint64_t)round(value));
}

void ebs_count_row_cell(ebs_table *table, const ebs_count_row *row, double value)
{
    ebs_table_real(table, value, row->is_metric ? METRIC_DECIMALS : value == floor(value) ? 0 : 2);
}

static bool is_wanted(const ebs_count_printer *printer, const ebs_count_row *row)
{
    return !printer->only || g_ascii_strcasecmp(printer->only, row->name) == 0;
}

static bool is_time(const ebs_count_row *row)
{
    return g_strv_contains((const char *[]){EBS_ELAPSED_TIME, EBS_USER_TIME, EBS_SYSTEM_TIME, NULL},
                           row->name);
}

static const ebs_thread *thread_of(const printing *self, const ebs_count_scope *scope)
{
    return scope->thread == EBS_NONE ? NULL
                                     : &g_array_index(self->threads, ebs_thread, scope->thread);
}

static bool has_threads(const ebs_count_printer *printer)
{
    return printer->keys & (EBS_BY_THREAD | EBS_BY_PROCESS);
}

static void start_records(ebs_count_printer *printer)
{
    const struct {
        const char *name;
        bool wanted;
    } columns[] = {
        {"name", true},
        {"kind", true},
        {"value", true},
        {"unit", true},
        {"running_pct", true},
        {"spread_pct", true},
        {"start_s", printer->by_interval},
        {"end_s", printer->by_interval},
        {"cpu", printer->keys & EBS_BY_CPU},
        {"pid", has_threads(printer)},
        {"tid", printer->keys & EBS_BY_THREAD},
        {printer->keys & EBS_BY_THREAD ? "thread_name" : "process_name", has_threads(printer)},
        {"file", printer->keys & EBS_BY_FILE}};
    printer->records = ebs_table_new(printer->out, printer->format);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (columns[i].wanted)
            ebs_table_column(printer->records, columns[i].name, EBS_ALIGN_LEFT);
}

static void put_scope(const printing *self, const ebs_count_scope *scope)
{
    const ebs_count_printer *printer = self->printer;
    ebs_table *table = printer->records;
    const ebs_thread *thread = thread_of(self, scope);
    if (printer->by_interval) {
        ebs_table_seconds(table, scope->start_ns);
        ebs_table_seconds(table, scope->end_ns);
    }
    if (printer->keys & EBS_BY_CPU)
        ebs_table_real(table, scope->cpu < 0 ? NAN : (double)scope->cpu, 0);
    if (has_threads(printer))
        ebs_table_real(table, thread ? (double)thread->pid : NAN, 0);
    if (printer->keys & EBS_BY_THREAD)
        ebs_table_real(table, thread ? (double)thread->tid : NAN, 0);
    if (has_threads(printer))
        ebs_table_text(table, thread ? thread->name : NULL);
    if (printer->keys & EBS_BY_FILE)
        ebs_table_text(table, self->file);
}

static void put_records(void *context, const ebs_count_scope *scope, const GArray *rows)
{
    const printing *self = context;
    ebs_table *table = self->printer->records;
    EBS_EACH(const ebs_count_row, row, rows) {
        if (!row->is_present || !is_wanted(self->printer, row))
            continue;
        ebs_table_text(table, row->name);
        ebs_table_text(table, row->is_metric ? "metric" : "event");
        ebs_count_row_cell(table, row, row->value);
        ebs_table_text(table, *row->unit ? row->unit : NULL);
        ebs_table_real(table, row->running_pct, 2);
        ebs_table_real(table, row->spread_pct, 2);
        put_scope(self, scope);
        self->printer->rows_printed++;
    }
}

static void put_list_row(ebs_table *table, const ebs_count_row *row, bool any_scaled, bool repeated)
{
    bool own_unit = row->is_metric && *row->unit && !g_str_equal(row->unit, "%");
    g_autofree char *name =
        g_strdup_printf("%*s%s%s%s%s", 2 * (int)row->depth, "", row->name, own_unit ? " (" : "",
                        own_unit ? row->unit : "", own_unit ? ")" : "");
    ebs_table_text(table, isnan(row->value) && !row->is_metric
                              ? "not counted"
                              : ebs_count_row_figure(row, row->value).text);
    if (repeated)
        ebs_table_text(table, isnan(row->spread_pct) ? NULL : ebs_pct_figure(row->spread_pct).text);
    if (any_scaled)
        ebs_table_text(table,
                       row->running_pct < 100 ? ebs_pct_figure(row->running_pct).text : NULL);
    ebs_table_text(table, name);
}

static void print_list(const printing *self, const GArray *rows)
{
    ebs_count_printer *printer = self->printer;
    bool any_scaled = false;
    EBS_EACH(const ebs_count_row, row, rows)
        any_scaled |= row->running_pct < 100;
    g_autoptr(ebs_table) table = ebs_table_new(printer->out, EBS_FORMAT_TABLE);
    ebs_table_column(table, self->repeated ? "mean" : "value", EBS_ALIGN_RIGHT);
    if (self->repeated)
        ebs_table_column(table, "spread", EBS_ALIGN_RIGHT);
    if (any_scaled)
        ebs_table_column(table, "running", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    for (int times = 1; times >= 0; times--)
        EBS_EACH(const ebs_count_row, row, rows)
            if (row->is_present && is_time(row) == times && is_wanted(printer, row)) {
                put_list_row(table, row, any_scaled, self->repeated);
                printer->rows_printed++;
            }
}

/* Lines are printed as they come, so their columns cannot wait for the widest figure. */
static void put_field(GString *line, const char *name, const char *text)
{
    g_autofree char *heading = ebs_text_printable(name);
    const char *shown = text ? text : heading;
    size_t width = MAX(ebs_text_width(heading), FIGURE_WIDTH), own = ebs_text_width(shown);
    g_string_append_printf(line, "%*s%s  ", own < width ? (int)(width - own) : 0, "", shown);
}

static void put_number(GString *line, const char *name, bool is_header, double value, int decimals)
{
    g_autofree char *text = g_strdup_printf("%.*f", decimals, value);
    put_field(line, name, is_header ? NULL : text);
}

static void print_line(const printing *self, const ebs_count_scope *scope, const GArray *rows,
                       bool is_header)
{
    ebs_count_printer *printer = self->printer;
    const ebs_thread *thread = thread_of(self, scope);
    g_autoptr(GString) line = g_string_new(NULL);
    if (printer->by_interval)
        put_number(line, "end_s", is_header, ebs_seconds(scope->end_ns), 3);
    if (printer->keys & EBS_BY_CPU)
        put_number(line, "cpu", is_header, scope->cpu, 0);
    EBS_EACH(const ebs_count_row, row, rows) {
        if (is_time(row) || !is_wanted(printer, row))
            continue;
        bool is_scaled = row->running_pct < 100 && !isnan(row->value);
        ebs_figure figure = row->is_metric || isnan(row->value)
                                ? ebs_count_row_figure(row, row->value)
                                : ebs_weight_figure(row->value, row->is_clock);
        g_autofree char *text = g_strconcat(is_scaled ? "~" : "", figure.text, NULL);
        put_field(line, row->name, is_header ? NULL : text);
        printer->any_scaled |= is_scaled;
    }
    if (thread) {
        put_number(line, printer->keys & EBS_BY_THREAD ? "tid" : "pid", is_header, thread->tid, 0);
        g_autofree char *name = ebs_text_printable(is_header ? "name" : thread->name);
        g_string_append(line, name);
    }
    fprintf(printer->out, "%s\n", g_strchomp(line->str));
}

static void print_for_people(void *context, const ebs_count_scope *scope, const GArray *rows)
{
    const printing *self = context;
    ebs_count_printer *printer = self->printer;
    bool is_split = printer->keys & ~EBS_BY_FILE;
    bool is_whole = scope->thread == EBS_NONE && scope->cpu < 0;
    if (is_whole && !printer->by_interval) {
        if (is_split)
            fputc('\n', printer->out);
        print_list(self, rows);
    } else if (!is_whole || !is_split) {
        if (!printer->has_header)
            print_line(self, scope, rows, true);
        printer->has_header = true;
        print_line(self, scope, rows, false);
        printer->rows_printed++;
    }
}

void ebs_print_counts(ebs_count_printer *printer, const ebs_counts *counts, const GArray *threads,
                      const char *file)
{
    printing self = {printer, threads, file, ebs_counts_repeats(counts) > 1};
    if (printer->format == EBS_FORMAT_TABLE) {
        ebs_counts_visit(counts, print_for_people, &self);
    } else {
        if (!printer->records)
            start_records(printer);
        ebs_counts_visit(counts, put_records, &self);
        ebs_table_flush(printer->records);
    }
    fflush(printer->out);
}

void ebs_count_printer_finish(ebs_count_printer *printer)
{
    g_clear_pointer(&printer->records, ebs_table_finish);
    if (printer->any_scaled)
        fputs("~ is scaled up from the time for which the event had a counter\n", printer->out);
    printer->any_scaled = false;
}
