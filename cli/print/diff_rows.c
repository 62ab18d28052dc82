#include "cli/print/diff_rows.h"

#include <math.h>

#include "base/each.h"
#include "cli/command.h"
#include "cli/print/metrics.h"

enum {
    MOST_PARTS = 3
};

/* The columns of the keys that make groups. */
#define EACH_GROUP_COLUMN(key, column, runs)                                                       \
    EBS_EACH_KEY(key, (runs)->keys.set & ~EBS_BY_PLACE)                                            \
        for (const ebs_key_column *column = key->columns; column->name; column++)                  \
            if (ebs_is_matched_column(column))

static void put_group(ebs_table *table, const ebs_runs *runs, const ebs_label *group)
{
    EACH_GROUP_COLUMN(key, column, runs)
    {
        if (group && column->kind == EBS_COLUMN_TEXT)
            ebs_table_text(table, group->text[column->field]);
        else if (group && group->number[column->field] >= 0)
            ebs_table_integer(table, group->number[column->field]);
        else
            ebs_table_empty(table);
    }
}

char *ebs_diff_row_name(const ebs_runs *runs, const ebs_diff_row *row)
{
    g_autofree char *brief = ebs_brief_name(row->function);
    GString *name = g_string_new(brief);
    if (row->module && !(runs->keys.set & EBS_BY_FUNCTION))
        g_string_append_printf(name, " in %s", row->module);
    EACH_GROUP_COLUMN(key, column, runs)
    {
        if (row->group && column->kind == EBS_COLUMN_TEXT)
            g_string_append_printf(name, ", %s %s", column->name, row->group->text[column->field]);
        else if (row->group)
            g_string_append_printf(name, ", %s %d", column->name,
                                   row->group->number[column->field]);
    }
    return g_string_free(name, FALSE);
}

static void add_group_columns(ebs_table *table, const ebs_runs *runs)
{
    EACH_GROUP_COLUMN(key, column, runs)
    ebs_table_column(table, column->name, EBS_ALIGN_LEFT);
}

static void add_columns(ebs_table *table, const ebs_runs *runs, bool for_people,
                        bool several_events)
{
    static const char *const recorded[] = {"function", "module",     "event",       "before",
                                           "after",    "change_pct", "significant", "p_value"};
    static const char *const shown[] = {"before", "after", "change", "significant"};
    add_group_columns(table, runs);
    for (size_t i = 0; !for_people && i < G_N_ELEMENTS(recorded); i++)
        ebs_table_column(table, recorded[i], EBS_ALIGN_RIGHT);
    if (!for_people)
        return;
    if (several_events)
        ebs_table_column(table, "event", EBS_ALIGN_LEFT);
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
        ebs_table_column(table, shown[i], EBS_ALIGN_RIGHT);
    ebs_table_column(table, "module", EBS_ALIGN_FIT);
    ebs_table_column(table, "function", EBS_ALIGN_FIT);
}

static void put_record(ebs_table *table, const ebs_runs *runs, const ebs_diff_row *row)
{
    put_group(table, runs, row->group);
    ebs_table_text(table, row->function);
    ebs_table_text(table, row->module);
    ebs_table_text(table, runs->events->pdata[row->event]);
    ebs_table_real(table, row->before, row->before == floor(row->before) ? 0 : 2);
    ebs_table_real(table, row->after, row->after == floor(row->after) ? 0 : 2);
    ebs_table_real(table, row->change_pct, 2);
    ebs_table_boolean(table, row->significant);
    ebs_table_real(table, row->p, 9);
}

ebs_figure ebs_change_figure(const ebs_diff_row *row)
{
    ebs_figure figure = {0};
    if (isfinite(row->change_pct))
        g_snprintf(figure.text, sizeof figure.text, "%+.1f%%", row->change_pct);
    else if (row->after > 0)
        g_strlcpy(figure.text, "new", sizeof figure.text);
    return figure;
}

static bool has_several_events(const ebs_runs *runs)
{
    return runs->events->len + runs->metrics->len > 1;
}

static void put_line(ebs_table *table, const ebs_runs *runs, const ebs_diff_row *row,
                     const char *mark)
{
    put_group(table, runs, row->group);
    if (has_several_events(runs))
        ebs_table_text(table, runs->events->pdata[row->event]);
    ebs_table_text(table, ebs_weight_figure(row->before, row->is_clock).text);
    ebs_table_text(table, ebs_weight_figure(row->after, row->is_clock).text);
    ebs_table_text(table, ebs_change_figure(row).text);
    ebs_table_text(table, row->significant ? "yes" : NULL);
    ebs_table_text(table, row->module);
    g_autofree char *name = ebs_brief_name(row->function);
    g_autofree char *marked = g_strconcat(mark, name, NULL);
    ebs_table_text(table, marked);
}

static void put_function(ebs_table *table, const ebs_runs *runs, const ebs_diff *diff,
                         const ebs_diff_row *row)
{
    put_line(table, runs, row, "");
    size_t shown = 0;
    EBS_EACH(const ebs_diff_row, part, diff->parts)
        if (part->event == row->event && part->id == row->id && shown++ < MOST_PARTS)
            put_line(table, runs, part, EBS_INLINED_MARK);
}

static void put_metric(ebs_table *table, const ebs_runs *runs, const ebs_metric_change *row,
                       bool for_people)
{
    put_group(table, runs, row->group);
    double before = row->before.value, after = row->after.value;
    ebs_diff_row change = {.after = after,
                           .change_pct = before != 0 ? 100 * (after - before) / fabs(before) : NAN};
    if (!for_people) {
        ebs_table_text(table, row->function);
        ebs_table_text(table, row->module);
        ebs_table_text(table, row->metric->name);
        ebs_table_real(table, before, ebs_metric_decimals(before));
        ebs_table_real(table, after, ebs_metric_decimals(after));
        ebs_table_real(table, change.change_pct, 2);
        ebs_table_boolean(table, row->significant);
        ebs_table_real(table, row->p, 9);
        return;
    }
    g_autofree char *name = ebs_brief_name(row->function);
    ebs_table_text(table, row->metric->name);
    ebs_table_text(table, ebs_estimate_figure(row->before, row->metric->unit).text);
    ebs_table_text(table, ebs_estimate_figure(row->after, row->metric->unit).text);
    ebs_table_text(table, ebs_change_figure(&change).text);
    ebs_table_text(table, row->significant ? "yes" : NULL);
    ebs_table_text(table, row->module);
    ebs_table_text(table, name);
}

/* Top-down's many events would bury its metrics, so a table shows only their marked rows. */
static bool only_feeds_metrics(const ebs_runs *runs, uint32_t event)
{
    uint32_t series = 0;
    const ebs_profile *profile = ebs_run_profile(&g_array_index(runs->runs[0], ebs_compared_run, 0),
                                                 runs->events->pdata[event], &series);
    return profile && runs->metrics->len && ebs_profile_only_feeds_metrics(profile, series);
}

/* Returns the number of rows left out. */
static size_t print_rows(const ebs_runs *runs, const ebs_diff *diff, ebs_format format,
                         uint64_t limit, bool strict)
{
    bool for_people = format == EBS_FORMAT_TABLE;
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    add_columns(table, runs, for_people, has_several_events(runs));
    size_t left_out = 0, rank = 0;
    EBS_EACH(const ebs_diff_row, row, diff->rows) {
        rank = row->is_total ? 0 : rank + 1;
        if ((limit && rank > limit && (strict || !row->significant)) ||
            (limit && !strict && !row->significant && only_feeds_metrics(runs, row->event)))
            left_out++;
        else if (for_people)
            put_function(table, runs, diff, row);
        else
            put_record(table, runs, row);
    }
    EBS_EACH(const ebs_metric_change, row, diff->metrics) {
        rank = row->is_total ? 0 : rank + 1;
        if (limit && rank > limit && (strict || !row->significant))
            left_out++;
        else
            put_metric(table, runs, row, for_people);
    }
    return left_out;
}

static void print_what_is_compared(const ebs_runs *runs)
{
    bool has_elapsed = false;
    for (guint i = 0; i < runs->events->len; i++) {
        bool is_elapsed = g_str_equal(runs->events->pdata[i], EBS_EVENT_ELAPSED);
        has_elapsed |= is_elapsed;
        if (!is_elapsed && ebs_runs_by_total(runs, runs->events->pdata[i]))
            ebs_print_line(stdout, "A function's %s is its total, with what it calls.",
                           (char *)runs->events->pdata[i]);
    }
    if (!has_elapsed)
        printf("Elapsed time: %s before, %s after.\n",
               ebs_weight_figure(ebs_runs_mean_elapsed(runs, 0), true).text,
               ebs_weight_figure(ebs_runs_mean_elapsed(runs, 1), true).text);
}

static void print_summary(const ebs_runs *runs, const ebs_diff *diff, size_t left_out)
{
    size_t significant = 0;
    for (guint i = 0; i < diff->rows->len; i++)
        significant += g_array_index(diff->rows, ebs_diff_row, i).significant;
    EBS_EACH(const ebs_metric_change, row, diff->metrics)
        significant += row->significant;
    guint before = runs->runs[0]->len, after = runs->runs[1]->len;
    ebs_print_left_out(left_out);
    putchar('\n');
    print_what_is_compared(runs);
    printf("%zu of %u rows changed by more than sampling error", significant,
           diff->rows->len + diff->metrics->len);
    if (before + after > 2)
        printf(" and run-to-run noise.\nFigures are means of %u run%s before and %u after.\n",
               before, ebs_plural(before), after);
    else
        puts(".\nOne run a side cannot show run-to-run noise; --before and --after take several.");
}

void ebs_print_diff(const ebs_runs *runs, const ebs_diff *diff, ebs_format format, uint64_t limit,
                    bool strict)
{
    size_t left_out = print_rows(runs, diff, format, limit, strict);
    if (format == EBS_FORMAT_TABLE)
        print_summary(runs, diff, left_out);
}
