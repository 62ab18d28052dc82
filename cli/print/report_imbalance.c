#include <math.h>

#include "cli/print/figures.h"
#include "cli/print/report_print.h"

typedef struct {
    double min;
    double mean;
    double max;
    double imbalance_pct;
    int rank;         /* of the result with the most, or -1 */
    const char *file; /* NULL where no result has any */
    const char *host;
} balance;

typedef struct {
    const ebs_report *report;
    ebs_table *table;
    uint32_t series;
} section;

static balance balance_of(const section *self, const ebs_row *row, bool of_total)
{
    const ebs_profile *profile = self->report->profile;
    const ebs_spread *spread = ebs_profile_spread(profile, row->node, self->series, of_total);
    double mean = ebs_profile_mean(profile, row->sums, self->series, of_total);
    if (!spread->max)
        return (balance){.imbalance_pct = NAN, .rank = -1};
    const ebs_setup *setup = ebs_selection_setup(profile->selection, spread->max_result);
    return (balance){.min = (double)spread->min,
                     .mean = mean,
                     .max = (double)spread->max,
                     .imbalance_pct = 100 * ((double)spread->max / mean - 1),
                     .rank = setup->rank,
                     .file = ebs_selection_path(profile->selection, spread->max_result),
                     .host = setup->host};
}

static void add_columns(const ebs_report *report, ebs_table *table)
{
    static const char *const shown[] = {"min", "mean", "max", "imbalance", "max_rank"};
    static const char *const recorded[] = {
        "event",    "min",      "mean",      "max",        "max_rank",  "imbalance_pct",
        "max_host", "max_file", "total_min", "total_mean", "total_max", "total_max_rank"};
    if (report->format != EBS_FORMAT_TABLE) {
        ebs_report_key_columns(report->keys, EBS_KEYS_ALL, table);
        for (size_t i = 0; i < G_N_ELEMENTS(recorded); i++)
            ebs_table_column(table, recorded[i], EBS_ALIGN_RIGHT);
        return;
    }
    ebs_report_key_columns(report->keys, EBS_KEYS_GROUPS, table);
    if (report->profile->events->len > 1)
        ebs_table_column(table, "event", EBS_ALIGN_LEFT);
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
        ebs_table_column(table, shown[i], EBS_ALIGN_RIGHT);
    ebs_table_column(table, "max_host", EBS_ALIGN_LEFT);
    ebs_report_place_columns(report->keys, table);
}

static void put_range(const balance *figures, ebs_table *table)
{
    ebs_table_real(table, figures->min, 0);
    ebs_table_real(table, figures->mean, 2);
    ebs_table_real(table, figures->max, 0);
    ebs_table_real(table, figures->rank < 0 ? (double)NAN : figures->rank, 0);
}

static void put_record(void *context, const ebs_row *row)
{
    const section *self = context;
    const ebs_report *report = self->report;
    ebs_table *table = self->table;
    balance own = balance_of(self, row, false);
    balance total = balance_of(self, row, true);
    ebs_report_key_cells(report->keys, EBS_KEYS_ALL, row, table);
    ebs_table_text(table, report->profile->events->pdata[self->series]);
    put_range(&own, table);
    ebs_table_real(table, own.imbalance_pct, 2);
    ebs_table_text(table, own.host);
    ebs_table_text(table, own.file);
    put_range(&total, table);
}

static void put_line(void *context, const ebs_row *row)
{
    const section *self = context;
    const ebs_report *report = self->report;
    ebs_table *table = self->table;
    const ebs_profile *profile = report->profile;
    balance figures = balance_of(self, row, report->choice.by_total);
    if (!figures.file)
        return;
    bool is_clock = ebs_profile_event(profile, self->series)->is_clock;
    ebs_report_key_cells(report->keys, EBS_KEYS_GROUPS, row, table);
    if (profile->events->len > 1)
        ebs_table_text(table, profile->events->pdata[self->series]);
    ebs_table_text(table, ebs_weight_figure(figures.min, is_clock).text);
    ebs_table_text(table, ebs_weight_figure(figures.mean, is_clock).text);
    ebs_table_text(table, ebs_weight_figure(figures.max, is_clock).text);
    ebs_table_text(table, ebs_pct_figure(figures.imbalance_pct).text);
    if (figures.rank < 0)
        ebs_table_text(table, figures.file);
    else
        ebs_table_integer(table, figures.rank);
    ebs_table_text(table, figures.host);
    ebs_report_place_cells(report->keys, row->place, "", table);
}

ebs_error *ebs_report_print_imbalance(const ebs_report *report, size_t *left_out)
{
    g_autoptr(ebs_table) table = ebs_table_new(report->out, report->format);
    add_columns(report, table);
    *left_out = 0;
    for (ebs_row_choice choice = report->choice; choice.series < report->profile->events->len;
         choice.series++) {
        g_autoptr(ebs_rows) rows = NULL;
        EBS_TRY(ebs_rows_new(report->profile, &choice, &rows));
        *left_out += ebs_rows_left_out(rows);
        EBS_TRY(ebs_rows_visit(rows, report->format == EBS_FORMAT_TABLE ? put_line : put_record,
                               &(section){report, table, choice.series}));
    }
    return NULL;
}
