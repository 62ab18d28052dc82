#include <math.h>

#include "base/each.h"
#include "cli/print/metrics.h"
#include "cli/print/report_print.h"

enum {
    PCT_DECIMALS = 4
};

static void add_columns(const ebs_report *report, ebs_table *table)
{
    static const char *const figures[] = {"event",    "samples",   "self",     "total",
                                          "self_pct", "total_pct", "error_pct"};
    static const char *const reasons[] = {"self_preemption", "self_synchronization",
                                          "total_preemption", "total_synchronization"};
    static const char *const of_metrics[] = {"error", "unit", "parent"};
    ebs_report_key_columns(report->keys, EBS_KEYS_ALL, table);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        ebs_table_column(table, figures[i], EBS_ALIGN_RIGHT);
    if (report->profile->query.shape != EBS_FLAT)
        ebs_table_column(table, "depth", EBS_ALIGN_RIGHT);
    for (size_t i = 0; report->profile->from_switches && i < G_N_ELEMENTS(reasons); i++)
        ebs_table_column(table, reasons[i], EBS_ALIGN_RIGHT);
    for (size_t i = 0; report->profile->metrics->len && i < G_N_ELEMENTS(of_metrics); i++)
        ebs_table_column(table, of_metrics[i], EBS_ALIGN_RIGHT);
}

static void put_event(const ebs_profile *profile, const ebs_row *row, uint32_t series,
                      ebs_table *table)
{
    const ebs_sums *sums = &row->sums[series];
    ebs_table_text(table, profile->events->pdata[series]);
    ebs_table_integer(table, (int64_t)sums->samples);
    ebs_table_integer(table, (int64_t)sums->self);
    ebs_table_integer(table, (int64_t)sums->total);
    ebs_table_real(table, ebs_profile_pct(profile, series, sums->self), PCT_DECIMALS);
    ebs_table_real(table, ebs_profile_pct(profile, series, sums->total), PCT_DECIMALS);
    ebs_table_real(table, ebs_profile_error_pct(profile, row->sums, series), PCT_DECIMALS);
}

static void put_value(double value, ebs_table *table)
{
    ebs_table_real(table, value, ebs_metric_decimals(value));
}

/* Returns the error of `self`. */
static double put_metric(const ebs_profile *profile, const ebs_sums *sums,
                         const ebs_series_metric *metric, ebs_table *table)
{
    ebs_estimate self = ebs_profile_metric(profile, sums, metric, false);
    ebs_table_text(table, metric->name);
    ebs_table_integer(table, (int64_t)self.samples);
    put_value(self.value, table);
    put_value(ebs_profile_metric(profile, sums, metric, true).value, table);
    for (int i = 0; i < 3; i++)
        ebs_table_empty(table);
    return ebs_estimate_error(self);
}

static void put_reasons(const ebs_sums *sums, ebs_table *table)
{
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_PREEMPTION].self);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_SYNCHRONIZATION].self);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_PREEMPTION].total);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_SYNCHRONIZATION].total);
}

typedef struct {
    const ebs_report *report;
    ebs_table *table;
    uint32_t series;
    const ebs_series_metric *metric; /* or NULL, for the event itself */
} section;

static void put_row(void *context, const ebs_row *row)
{
    const section *self = context;
    const ebs_profile *profile = self->report->profile;
    ebs_report_key_cells(self->report->keys, EBS_KEYS_ALL, row, self->table);
    const ebs_series_metric *metric = self->metric;
    double error = NAN;
    if (metric)
        error = put_metric(profile, row->sums, metric, self->table);
    else
        put_event(profile, row, self->series, self->table);
    if (profile->query.shape != EBS_FLAT)
        ebs_table_integer(self->table, row->depth);
    if (profile->from_switches)
        put_reasons(row->sums, self->table);
    if (!profile->metrics->len)
        return;
    put_value(error, self->table);
    ebs_table_text(self->table, metric && *metric->unit ? metric->unit : NULL);
    ebs_table_text(self->table, metric && *metric->parent ? metric->parent : NULL);
}

static ebs_error *put_section(section self)
{
    ebs_row_choice choice = self.report->choice;
    choice.series = self.series;
    g_autoptr(ebs_rows) rows = NULL;
    EBS_TRY(ebs_rows_new(self.report->profile, &choice, &rows));
    return ebs_rows_visit(rows, put_row, &self);
}

ebs_error *ebs_report_print_records(const ebs_report *report)
{
    const ebs_profile *profile = report->profile;
    g_autoptr(ebs_table) table = ebs_table_new(report->out, report->format);
    add_columns(report, table);
    for (uint32_t i = 0; !profile->metric_only && i < profile->events->len; i++)
        EBS_TRY(put_section((section){report, table, i, NULL}));
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        EBS_TRY(put_section((section){report, table, metric->row_series, metric}));
    return NULL;
}
