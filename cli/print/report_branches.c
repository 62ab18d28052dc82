#include <inttypes.h>
#include <math.h>

#include "analysis/branches/branch_table.h"
#include "cli/print/figures.h"
#include "cli/print/report_print.h"

enum {
    PCT_DECIMALS = 4
};

static double quotient(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

static void add_record_columns(ebs_table *table)
{
    static const char *const names[] = {
        "branch",         "source",           "target",      "count",       "count_pct",
        "mispredictions", "mispredicted_pct", "cycles",      "mean_cycles", "source_function",
        "source_module",  "source_address",   "source_file", "source_line", "target_function",
        "target_module",  "target_address",   "target_file", "target_line"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ebs_table_column(table, names[i], EBS_ALIGN_LEFT);
}

static void put_if(ebs_table *table, bool known, uint64_t value)
{
    if (known)
        ebs_table_integer(table, (int64_t)value);
    else
        ebs_table_empty(table);
}

static void put_end(ebs_table *table, const ebs_branch_end *end, bool by_address)
{
    g_autofree char *address = by_address ? g_strdup_printf("0x%" PRIx64, end->address) : NULL;
    ebs_table_text(table, end->function);
    ebs_table_text(table, end->module);
    ebs_table_text(table, address);
    ebs_table_text(table, end->file);
    put_if(table, end->file, end->line);
}

static void put_record(ebs_table *table, const ebs_branch_row *row, uint64_t all, bool by_address)
{
    const ebs_branch_counts *counts = &row->counts;
    g_autofree char *branch = g_strconcat(row->source.name, " -> ", row->target.name, NULL);
    ebs_table_text(table, branch);
    ebs_table_text(table, row->source.name);
    ebs_table_text(table, row->target.name);
    ebs_table_integer(table, (int64_t)counts->taken);
    ebs_table_real(table, 100 * quotient(counts->taken, all), PCT_DECIMALS);
    put_if(table, counts->judged, counts->mispredicted);
    ebs_table_real(table, 100 * quotient(counts->mispredicted, counts->judged), PCT_DECIMALS);
    put_if(table, counts->timed, counts->cycles);
    ebs_table_real(table, quotient(counts->cycles, counts->timed), 2);
    put_end(table, &row->source, by_address);
    put_end(table, &row->target, by_address);
}

/* A processor that does not judge or time its branches gets no columns for that. */
static void add_people_columns(ebs_table *table, const ebs_branch_counts *whole, bool has_modules)
{
    ebs_table_column(table, "share", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "count", EBS_ALIGN_RIGHT);
    if (whole->judged)
        ebs_table_column(table, "mispredictions", EBS_ALIGN_RIGHT);
    if (whole->timed)
        ebs_table_column(table, "cycles each", EBS_ALIGN_RIGHT);
    if (has_modules)
        ebs_table_column(table, "module", EBS_ALIGN_FIT);
    ebs_table_column(table, "source", EBS_ALIGN_FIT);
    ebs_table_column(table, "target", EBS_ALIGN_FIT);
}

static void put_line(ebs_table *table, const ebs_branch_row *row, const ebs_branch_counts *whole,
                     bool has_modules)
{
    const ebs_branch_counts *counts = &row->counts;
    ebs_table_text(table, ebs_pct_figure(100 * quotient(counts->taken, whole->taken)).text);
    ebs_table_text(table, ebs_count_figure(counts->taken).text);
    g_autofree char *missed =
        counts->mispredicted
            ? g_strdup_printf(
                  "%s %6s", ebs_count_figure(counts->mispredicted).text,
                  ebs_pct_figure(100 * quotient(counts->mispredicted, counts->judged)).text)
            : NULL;
    if (whole->judged)
        ebs_table_text(table, missed ?: "-");
    if (whole->timed)
        ebs_table_real(table, quotient(counts->cycles, counts->timed), 1);
    if (has_modules)
        ebs_table_text(table, row->source.module);
    g_autofree char *source = ebs_brief_name(row->source.name);
    g_autofree char *target = ebs_brief_name(row->target.name);
    ebs_table_text(table, source);
    ebs_table_text(table, target);
}

static size_t print_rows(const ebs_report *report, const ebs_branch_table *branches,
                         const ebs_report_keys *groups)
{
    ebs_key_set place = report->keys->keys & EBS_BY_PLACE;
    bool for_people = report->format == EBS_FORMAT_TABLE;
    ebs_column_set set = for_people ? EBS_KEYS_GROUPS : EBS_KEYS_ALL;
    g_autoptr(ebs_table) table = ebs_table_new(report->out, report->format);
    ebs_report_key_columns(groups, set, table);
    if (for_people)
        add_people_columns(table, &branches->whole, place != EBS_BY_MODULE);
    else
        add_record_columns(table);
    size_t shown = 0, most = MIN(report->choice.limit ?: SIZE_MAX, branches->rows->len);
    for (; shown < most; shown++) {
        const ebs_branch_row *row = branches->rows->pdata[shown];
        if (100 * quotient(row->counts.taken, branches->whole.taken) < report->choice.least_pct)
            break;
        const ebs_label *group = ebs_labels_get(branches->labels, (uint32_t)row->group);
        ebs_report_key_cells(groups, set, &(ebs_row){.group = group}, table);
        if (for_people)
            put_line(table, row, &branches->whole, place != EBS_BY_MODULE);
        else
            put_record(table, row, branches->whole.taken, !place);
    }
    return branches->rows->len - shown;
}

static void print_summary(FILE *out, const ebs_branch_table *branches)
{
    const ebs_branch_counts *whole = &branches->whole;
    fprintf(out, "%s record%s of taken branches in %s sample%s",
            ebs_count_figure(whole->taken).text, ebs_plural(whole->taken),
            ebs_count_figure(branches->samples).text, ebs_plural(branches->samples));
    if (whole->judged)
        fprintf(out, "; %s were mispredicted",
                ebs_pct_figure(100 * quotient(whole->mispredicted, whole->judged)).text);
    fputc('\n', out);
}

ebs_error *ebs_report_print_branches(const ebs_report *report)
{
    g_autoptr(ebs_branch_table) branches = NULL;
    EBS_TRY(ebs_branch_table_new(report->profile, report->keys->keys, &branches));
    ebs_report_keys groups = {.keys = report->keys->keys};
    for (size_t i = 0; i < report->keys->count; i++)
        if (!report->keys->of_place[i])
            groups.columns[groups.count++] = report->keys->columns[i];
    bool for_people = report->format == EBS_FORMAT_TABLE;
    size_t left_out =
        branches->rows->len || !for_people ? print_rows(report, branches, &groups) : 0;
    if (!for_people)
        return NULL;
    ebs_print_left_out(left_out);
    if (branches->rows->len)
        fputc('\n', report->out);
    print_summary(report->out, branches);
    return NULL;
}
