#include "analysis/diff/diff.h"

#include <math.h>
#include <unistd.h>

#include "base/each.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/table.h"
#include "cli/reading.h"

enum {
    EXIT_REGRESSION = 3,
    TERMINAL_ROWS = 20
};

typedef struct {
    GStrv sides[2];
    char *event;
    char *fail_above;
    char *limit;
} diff_options;

static void clear_options(diff_options *options)
{
    g_strfreev(options->sides[0]);
    g_strfreev(options->sides[1]);
    g_free(options->event);
    g_free(options->fail_above);
    g_free(options->limit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diff_options, clear_options)

static ebs_error *parse(GOptionContext *context, char **argv, diff_options *options,
                        ebs_reading_options *reading)
{
    const GOptionEntry entries[] = {
        {"before", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->sides[0],
         "The runs before the change: results or folders", "RESULT..."},
        {"after", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->sides[1], "The runs after it",
         "RESULT..."},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &options->event, "Compare this event alone", "NAME"},
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &options->fail_above,
         "Exit with status 3 if a row grew significantly, and by more than this", "PCT"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &options->limit,
         "Only N functions of each event, the significant ones first; 0 shows all", "N"},
        {0},
    };
    return ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_TAKES_FILTERS, reading);
}

/* GOption gives an option one word, so "--before A B" becomes "--before=A --before=B". */
static GStrv spell_out_lists(char **argv)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    const char *list = NULL;
    for (; *argv && !g_str_equal(*argv, "--"); argv++) {
        bool starts_list = g_str_equal(*argv, "--before") || g_str_equal(*argv, "--after");
        if (**argv == '-')
            list = starts_list ? *argv : NULL;
        g_autofree char *word = list ? g_strconcat(list, "=", *argv, NULL) : g_strdup(*argv);
        if (!starts_list)
            g_strv_builder_add(words, word);
    }
    ebs_strv_add_all(words, argv);
    return g_strv_builder_end(words);
}

static ebs_error *choose_sides(diff_options *options, char **operands)
{
    if (options->sides[0] && options->sides[1] && !*operands)
        return NULL;
    if (options->sides[0] || options->sides[1] || g_strv_length(operands) != 2)
        return ebs_error_usage("name two results, as in 'ebs diff A B', or several a side, as in "
                               "'ebs diff --before A1 A2 --after B1 B2'");
    for (int side = 0; side < 2; side++)
        options->sides[side] = g_strdupv((char *[]){operands[side], NULL});
    return NULL;
}

static void add_columns(ebs_table *table, bool for_people, bool several_events)
{
    static const char *const recorded[] = {"function", "module",     "event",       "before",
                                           "after",    "change_pct", "significant", "p_value"};
    static const char *const shown[] = {"before", "after", "change", "significant"};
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
    ebs_table_text(table, row->function);
    ebs_table_text(table, row->module);
    ebs_table_text(table, runs->events->pdata[row->event]);
    ebs_table_real(table, row->before, row->before == floor(row->before) ? 0 : 2);
    ebs_table_real(table, row->after, row->after == floor(row->after) ? 0 : 2);
    ebs_table_real(table, row->change_pct, 2);
    ebs_table_boolean(table, row->significant);
    ebs_table_real(table, row->p, 9);
}

static ebs_figure change_figure(const ebs_diff_row *row)
{
    ebs_figure figure = {0};
    if (isfinite(row->change_pct))
        g_snprintf(figure.text, sizeof figure.text, "%+.1f%%", row->change_pct);
    else if (row->after > 0)
        g_strlcpy(figure.text, "new", sizeof figure.text);
    return figure;
}

static void put_line(ebs_table *table, const ebs_runs *runs, const ebs_diff_row *row)
{
    if (runs->events->len > 1)
        ebs_table_text(table, runs->events->pdata[row->event]);
    ebs_table_text(table, ebs_weight_figure(row->before, row->is_clock).text);
    ebs_table_text(table, ebs_weight_figure(row->after, row->is_clock).text);
    ebs_table_text(table, change_figure(row).text);
    ebs_table_text(table, row->significant ? "yes" : NULL);
    ebs_table_text(table, row->module);
    g_autofree char *name = ebs_brief_name(row->function);
    ebs_table_text(table, name);
}

/* Returns the number of rows left out. */
static size_t print_rows(const diff_options *options, ebs_format format, uint64_t limit,
                         const ebs_runs *runs, const ebs_diff *diff)
{
    bool for_people = format == EBS_FORMAT_TABLE;
    bool brief = for_people && !options->limit && isatty(STDOUT_FILENO);
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    add_columns(table, for_people, runs->events->len > 1);
    size_t left_out = 0, place = 0;
    EBS_EACH(const ebs_diff_row, row, diff->rows) {
        place = row->is_total ? 0 : place + 1;
        if (brief ? place > TERMINAL_ROWS && !row->significant : limit && place > limit)
            left_out++;
        else
            (for_people ? put_line : put_record)(table, runs, row);
    }
    return left_out;
}

static void print_summary(const ebs_runs *runs, const ebs_diff *diff, size_t left_out)
{
    size_t significant = 0;
    for (guint i = 0; i < diff->rows->len; i++)
        significant += g_array_index(diff->rows, ebs_diff_row, i).significant;
    guint before = runs->runs[0]->len, after = runs->runs[1]->len;
    ebs_print_left_out(left_out);
    printf("\n%zu of %u rows changed by more than sampling error", significant, diff->rows->len);
    if (before + after > 2)
        printf(" and run-to-run noise.\nFigures are means of %u run%s before and %u after.\n",
               before, ebs_plural(before), after);
    else
        puts(".\nOne run a side cannot show run-to-run noise; --before and --after take several.");
}

static bool name_regressions(const ebs_runs *runs, const ebs_diff *diff, double limit_pct)
{
    bool found = false;
    EBS_EACH(const ebs_diff_row, row, diff->rows) {
        if (!ebs_diff_regressed(row, limit_pct))
            continue;
        g_autofree char *name = ebs_brief_name(row->function);
        ebs_say("regression: %s of %s: %s, above the limit of %g%%",
                (char *)runs->events->pdata[row->event], name, change_figure(row).text, limit_pct);
        found = true;
    }
    return found;
}

static ebs_error *compare(GOptionContext *context, char **argv, bool *regressed)
{
    g_auto(diff_options) options = {0};
    g_auto(ebs_reading_options) reading = {0};
    g_auto(GStrv) words = spell_out_lists(argv);
    EBS_TRY(parse(context, words, &options, &reading));
    EBS_TRY(choose_sides(&options, reading.results));
    double limit_pct = 0;
    uint64_t limit = 0;
    if (options.fail_above)
        EBS_TRY(ebs_parse_percent("--fail-above", options.fail_above, &limit_pct));
    EBS_TRY(ebs_parse_limit(options.limit, &limit));

    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_auto(ebs_runs) runs = {0};
    EBS_TRY(ebs_runs_read((const char *const *)options.sides[0],
                          (const char *const *)options.sides[1], options.event, &reading.filter,
                          notices, &runs));
    g_auto(ebs_diff) diff = {0};
    ebs_diff_runs(&runs, &diff);
    size_t left_out = print_rows(&options, reading.format, limit, &runs, &diff);
    if (reading.format == EBS_FORMAT_TABLE)
        print_summary(&runs, &diff, left_out);
    ebs_say_notices(notices);
    *regressed = options.fail_above && name_regressions(&runs, &diff, limit_pct);
    return NULL;
}

static int diff_main(GOptionContext *context, char **argv)
{
    bool regressed = false;
    int status = ebs_command_finish(compare(context, argv, &regressed));
    return regressed ? EXIT_REGRESSION : status;
}

const ebs_command ebs_diff_command = {
    .name = "diff",
    .operands = "[BEFORE AFTER]",
    .summary = "show what changed between runs, and whether it is more than noise",
    .examples = "ebs diff r000.ebs r001.ebs\n"
                "ebs diff --before old/*.ebs --after new/*.ebs --fail-above 5\n",
    .main = diff_main,
};
