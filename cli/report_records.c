#include <math.h>

#include "base/each.h"
#include "cli/report_print.h"

enum {
    PCT_DECIMALS = 4,
    RATIO_DIGITS = 6
};

static void add_columns(const ebs_report *report, ebs_table *table)
{
    static const char *const figures[] = {"event",    "samples",   "self",     "total",
                                          "self_pct", "total_pct", "error_pct"};
    static const char *const reasons[] = {"self_preemption", "self_synchronization",
                                          "total_preemption", "total_synchronization"};
    ebs_report_key_columns(report->keys, EBS_KEYS_ALL, table);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        ebs_table_column(table, figures[i], EBS_ALIGN_RIGHT);
    if (report->profile->query.shape != EBS_FLAT)
        ebs_table_column(table, "depth", EBS_ALIGN_RIGHT);
    for (size_t i = 0; report->profile->from_switches && i < G_N_ELEMENTS(reasons); i++)
        ebs_table_column(table, reasons[i], EBS_ALIGN_RIGHT);
}

static void put_event(const ebs_profile *profile, uint32_t node, uint32_t series, ebs_table *table)
{
    const ebs_sums *sums = &ebs_ledger_sums(profile->ledger, node)[series];
    ebs_table_text(table, profile->events->pdata[series]);
    ebs_table_integer(table, (int64_t)sums->samples);
    ebs_table_integer(table, (int64_t)sums->self);
    ebs_table_integer(table, (int64_t)sums->total);
    ebs_table_real(table, ebs_profile_pct(profile, series, sums->self), PCT_DECIMALS);
    ebs_table_real(table, ebs_profile_pct(profile, series, sums->total), PCT_DECIMALS);
    ebs_table_real(table, ebs_profile_error_pct(profile, node, series), PCT_DECIMALS);
}

static void put_quotient(double quotient, ebs_table *table)
{
    int zeros = quotient > 0 && quotient < 1 ? (int)-log10(quotient) : 0;
    ebs_table_real(table, quotient, RATIO_DIGITS + zeros);
}

static void put_ratio(const ebs_profile *profile, uint32_t node, const ebs_ratio *ratio,
                      ebs_table *table)
{
    const ebs_sums *sums = ebs_ledger_sums(profile->ledger, node);
    ebs_table_text(table, ratio->name);
    ebs_table_integer(table, (int64_t)MIN(sums[ratio->of].samples, sums[ratio->per].samples));
    put_quotient(ebs_profile_ratio(profile, node, ratio, false), table);
    put_quotient(ebs_profile_ratio(profile, node, ratio, true), table);
    for (int i = 0; i < 3; i++)
        ebs_table_empty(table);
}

static void put_reasons(const ebs_sums *sums, ebs_table *table)
{
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_PREEMPTION].self);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_SYNCHRONIZATION].self);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_PREEMPTION].total);
    ebs_table_integer(table, (int64_t)sums[EBS_SERIES_SYNCHRONIZATION].total);
}

/* A ratio has the rows of the event that it divides by. */
static void put_rows(const ebs_report *report, uint32_t series, const ebs_ratio *ratio,
                     ebs_table *table)
{
    const ebs_profile *profile = report->profile;
    ebs_row_choice choice = report->choice;
    choice.series = series;
    g_autoptr(GArray) rows = ebs_profile_rows(profile, &choice, NULL);
    EBS_EACH(const ebs_row, row, rows) {
        ebs_report_key_cells(report->keys, EBS_KEYS_ALL, profile, row, table);
        if (ratio)
            put_ratio(profile, row->node, ratio, table);
        else
            put_event(profile, row->node, series, table);
        if (profile->query.shape != EBS_FLAT)
            ebs_table_integer(table, row->depth);
        if (profile->from_switches)
            put_reasons(ebs_ledger_sums(profile->ledger, row->node), table);
    }
}

void ebs_report_print_records(const ebs_report *report)
{
    const ebs_profile *profile = report->profile;
    g_autoptr(ebs_table) table = ebs_table_new(report->out, report->format);
    add_columns(report, table);
    for (uint32_t i = 0; !profile->ratio_only && i < profile->events->len; i++)
        put_rows(report, i, NULL, table);
    EBS_EACH(const ebs_ratio, ratio, profile->ratios)
        put_rows(report, ratio->per, ratio, table);
}
