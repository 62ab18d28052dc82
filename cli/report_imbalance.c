#include <math.h>

#include "cli/figures.h"
#include "cli/report_print.h"

typedef struct {
    double min;
    double mean;
    double max;
    double imbalance_pct;
    int rank;         /* of the result with the most, or -1 */
    const char *file; /* NULL where no result has any */
    const char *host;
} balance;

static balance balance_of(const ebs_report *report, uint32_t node, uint32_t series, bool of_total)
{
    const ebs_spread *spread = ebs_profile_spread(report->profile, node, series, of_total);
    double mean = ebs_profile_mean(report->profile, node, series, of_total);
    if (!spread->max)
        return (balance){.imbalance_pct = NAN, .rank = -1};
    const ebs_setup *setup = ebs_selection_setup(report->selection, spread->max_result);
    return (balance){.min = (double)spread->min,
                     .mean = mean,
                     .max = (double)spread->max,
                     .imbalance_pct = 100 * ((double)spread->max / mean - 1),
                     .rank = setup->rank,
                     .file = ebs_selection_path(report->selection, spread->max_result),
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

static void put_record(const ebs_report *report, const ebs_row *row, uint32_t series,
                       ebs_table *table)
{
    balance self = balance_of(report, row->node, series, false);
    balance total = balance_of(report, row->node, series, true);
    ebs_report_key_cells(report->keys, EBS_KEYS_ALL, report->profile, row, table);
    ebs_table_text(table, report->profile->events->pdata[series]);
    put_range(&self, table);
    ebs_table_real(table, self.imbalance_pct, 2);
    ebs_table_text(table, self.host);
    ebs_table_text(table, self.file);
    put_range(&total, table);
}

static void put_line(const ebs_report *report, const ebs_row *row, uint32_t series,
                     ebs_table *table)
{
    const ebs_profile *profile = report->profile;
    balance figures = balance_of(report, row->node, series, report->choice.by_total);
    if (!figures.file)
        return;
    bool is_clock = ebs_profile_event(profile, series)->is_clock;
    ebs_report_key_cells(report->keys, EBS_KEYS_GROUPS, profile, row, table);
    if (profile->events->len > 1)
        ebs_table_text(table, profile->events->pdata[series]);
    ebs_table_text(table, ebs_weight_figure(figures.min, is_clock).text);
    ebs_table_text(table, ebs_weight_figure(figures.mean, is_clock).text);
    ebs_table_text(table, ebs_weight_figure(figures.max, is_clock).text);
    ebs_table_text(table, ebs_pct_figure(figures.imbalance_pct).text);
    if (figures.rank < 0)
        ebs_table_text(table, figures.file);
    else
        ebs_table_integer(table, figures.rank);
    ebs_table_text(table, figures.host);
    ebs_report_place_cells(report->keys, ebs_profile_label(profile, row->node), "", table);
}

size_t ebs_report_print_imbalance(const ebs_report *report)
{
    g_autoptr(ebs_table) table = ebs_table_new(report->out, report->format);
    add_columns(report, table);
    size_t all_left_out = 0;
    for (ebs_row_choice choice = report->choice; choice.series < report->profile->events->len;
         choice.series++) {
        size_t left_out;
        g_autoptr(GArray) rows = ebs_profile_rows(report->profile, &choice, &left_out);
        all_left_out += left_out;
        for (guint i = 0; i < rows->len; i++)
            (report->format == EBS_FORMAT_TABLE ? put_line : put_record)(
                report, &g_array_index(rows, ebs_row, i), choice.series, table);
    }
    return all_left_out;
}
