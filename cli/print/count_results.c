#include "cli/print/count_results.h"

#include <math.h>

#include "base/each.h"
#include "cli/command.h"
#include "cli/print/counts.h"
#include "result/metric.h"

static ebs_error *report_one(ebs_count_printer *printer, ebs_selection *selection, size_t index)
{
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_selection_open(selection, index, &view));
    const ebs_result *result = view->result;
    g_autoptr(ebs_counts) counts = ebs_counts_new(result->setup);
    EBS_TRY(ebs_counts_add_view(counts, view, printer->keys, ebs_selection_interval_ns(selection)));
    bool for_people = printer->format == EBS_FORMAT_TABLE;
    if (for_people && index)
        putchar('\n');
    printer->has_header = false;
    ebs_print_counts(printer, counts, result->threads, result->path);
    if (!for_people)
        return NULL;
    unsigned runs = ebs_counts_repeats(counts), notices = result->notices->len;
    g_autofree char *more =
        g_strdup_printf(" (%u notice%s: see 'ebs info')", notices, ebs_plural(notices));
    putchar('\n');
    ebs_print_line(stdout, "%s: %u run%s of %s%s", result->path, runs, ebs_plural(runs),
                   result->setup->target, notices ? more : "");
    return NULL;
}

static bool has_name(const ebs_setup *setup, const char *name)
{
    EBS_EACH(const ebs_recorded_event, event, setup->events)
        if (g_ascii_strcasecmp(event->name, name) == 0)
            return true;
    return ebs_metrics_find(setup->metrics, name);
}

ebs_error *ebs_report_counts(ebs_selection *selection, ebs_key_set keys, const char *only,
                             ebs_format format)
{
    const char *first = ebs_selection_path(selection, 0);
    EBS_TRY(ebs_selection_require_counts(selection));
    if (keys & ~(EBS_BY_CPU | EBS_BY_THREAD | EBS_BY_PROCESS | EBS_BY_FILE))
        return ebs_error_usage("%s holds counts and no samples, so its rows can only be by cpu, "
                               "thread or process; 'ebs run' records functions",
                               first);
    if (only && !has_name(ebs_selection_setup(selection, 0), only))
        return ebs_error_usage("--event: %s has no '%s'; without --event, all that it has is shown",
                               first, only);
    size_t count = ebs_selection_count(selection);
    g_auto(ebs_count_printer) printer = {.out = stdout,
                                         .format = format,
                                         .keys = keys | (count > 1 ? EBS_BY_FILE : 0),
                                         .by_interval = ebs_selection_interval_ns(selection),
                                         .only = only};
    for (size_t i = 0; i < count; i++)
        EBS_TRY(report_one(&printer, selection, i));
    return NULL;
}

static ebs_figure change_figure(const ebs_count_change *change)
{
    ebs_figure figure = {0};
    if (isfinite(change->change_pct))
        g_snprintf(figure.text, sizeof figure.text, "%+.1f%%", change->change_pct);
    else if (change->sides[0].value == 0 && change->sides[1].value > 0)
        g_strlcpy(figure.text, "new", sizeof figure.text);
    return figure;
}

static void print_records(const GArray *changes, ebs_format format)
{
    static const char *const columns[] = {"function", "module",     "event",       "before",
                                          "after",    "change_pct", "significant", "p_value"};
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        ebs_table_column(table, columns[i], EBS_ALIGN_LEFT);
    EBS_EACH(const ebs_count_change, change, changes) {
        ebs_table_text(table, "[total]");
        ebs_table_empty(table);
        ebs_table_text(table, change->sides[0].name);
        for (int side = 0; side < 2; side++)
            ebs_count_row_cell(table, &change->sides[side], change->sides[side].value);
        ebs_table_real(table, change->change_pct, 2);
        ebs_table_boolean(table, change->significant);
        ebs_table_real(table, change->p, 9);
    }
}

static void print_lines(const GArray *changes)
{
    static const char *const columns[] = {"before", "after", "change", "significant"};
    g_autoptr(ebs_table) table = ebs_table_new(stdout, EBS_FORMAT_TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        ebs_table_column(table, columns[i], EBS_ALIGN_RIGHT);
    ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    EBS_EACH(const ebs_count_change, change, changes) {
        const ebs_count_row *row = &change->sides[0];
        for (int side = 0; side < 2; side++)
            ebs_table_text(table, ebs_count_row_figure(row, change->sides[side].value).text);
        ebs_table_text(table, change_figure(change).text);
        ebs_table_text(table, change->significant ? "yes" : NULL);
        g_autofree char *name = g_strdup_printf("%*s%s", 2 * (int)row->depth, "", row->name);
        ebs_table_text(table, name);
    }
}

void ebs_print_count_changes(const GArray *changes, ebs_format format)
{
    if (format != EBS_FORMAT_TABLE) {
        print_records(changes, format);
        return;
    }
    print_lines(changes);
    unsigned before = 0, after = 0;
    EBS_EACH(const ebs_count_change, change, changes) {
        before = MAX(before, change->sides[0].repeats);
        after = MAX(after, change->sides[1].repeats);
    }
    if (before + after > 2)
        printf("\nFigures are means of %u run%s before and %u after.\n", before, ebs_plural(before),
               after);
    else
        puts(
            "\nOne run a side cannot show run-to-run noise; 'ebs stat --repeat N' counts several.");
}

bool ebs_say_count_regressions(const GArray *changes, double limit_pct)
{
    bool found = false;
    EBS_EACH(const ebs_count_change, change, changes) {
        if (!ebs_count_regressed(change, limit_pct))
            continue;
        ebs_say("regression: %s: %s, above the limit of %g%%", change->sides[0].name,
                change_figure(change).text, limit_pct);
        found = true;
    }
    return found;
}
