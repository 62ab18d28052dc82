#include <unistd.h>

#include "analysis/diff/gate.h"
#include "base/each.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_data.h"
#include "cli/print/count_results.h"
#include "cli/print/diff_rows.h"
#include "cli/reading.h"
#include "export/comparison.h"

enum {
    EXIT_REGRESSION = 3,
    TERMINAL_ROWS = 20
};

typedef struct {
    GStrv sides[2];
    GStrv events;
    char *by;
    char *compare;
    char *format;
    char *output;
    char *fail_on;
    char *fail_above;
    char *limit;
} diff_options;

static void clear_options(diff_options *options)
{
    g_strfreev(options->sides[0]);
    g_strfreev(options->sides[1]);
    g_strfreev(options->events);
    g_free(options->by);
    g_free(options->compare);
    g_free(options->format);
    g_free(options->output);
    g_free(options->fail_on);
    g_free(options->fail_above);
    g_free(options->limit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diff_options, clear_options)

static ebs_error *parse(GOptionContext *context, char **argv, diff_options *options,
                        ebs_reading_options *reading)
{
    g_autofree char *others = ebs_key_names(EBS_COMPARABLE_KEYS & ~EBS_BY_FUNCTION);
    g_autofree char *by_help = g_strconcat("Rows by function (the default), ", others, NULL);
    const GOptionEntry entries[] = {
        {"before", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->sides[0],
         "The runs before the change: results or folders", "RESULT..."},
        {"after", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->sides[1], "The runs after it",
         "RESULT..."},
        {"event", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->events,
         "Compare these alone: sampled events, wall, off-cpu, switches, critical-path or elapsed",
         "LIST"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &options->by, by_help, "KEY[,KEY...]"},
        {"compare", 0, 0, G_OPTION_ARG_FILENAME, &options->compare,
         "Each function's own cost, or that with its callees (the default for wall, off-cpu and "
         "switches)",
         "self|total"},
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &options->fail_above,
         "Exit with status 3 if a row grew significantly, and by more than this", "PCT"},
        {"fail-on", 0, 0, G_OPTION_ARG_FILENAME, &options->fail_on,
         "The rows that --fail-above looks at: all (the default), the totals and elapsed time, or "
         "such functions",
         "any|total|REGEX"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &options->format,
         "An aligned table (the default), CSV, JSON, a red and blue flame graph, or a page with "
         "both",
         "table|csv|json|svg|html"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
         "Write the flame graph or the page to this file", "FILE"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &options->limit,
         "Only N functions of each event, the significant ones first; 0 shows all", "N"},
        {0},
    };
    return ebs_reading_parse(context, argv, entries, EBS_READS_STACKS, reading);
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

static bool name_regressions(const ebs_runs *runs, const ebs_diff *diff, const ebs_gate *gate)
{
    bool found = false;
    EBS_EACH(const ebs_diff_row, row, diff->rows) {
        if (!ebs_gate_fails(gate, row))
            continue;
        g_autofree char *name = ebs_diff_row_name(runs, row);
        ebs_say("regression: %s of %s: %s, above the limit of %g%%",
                (char *)runs->events->pdata[row->event], name, ebs_change_figure(row).text,
                gate->limit_pct);
        found = true;
    }
    return found;
}

/* What the options come to. */
typedef struct {
    ebs_format format;
    ebs_exporter draws; /* NULL for rows on standard output */
    uint64_t limit;
    ebs_gate gate;
    GStrv events;
    ebs_runs_request request;
} diff_plan;

static void clear_plan(diff_plan *plan)
{
    ebs_gate_clear(&plan->gate);
    g_strfreev(plan->events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diff_plan, clear_plan)

static ebs_error *choose_word(const char *option, const char *word, const char *const *words,
                              int *index)
{
    for (*index = 0; words[*index]; ++*index)
        if (g_ascii_strcasecmp(word, words[*index]) == 0)
            return NULL;
    g_autofree char *hint = ebs_text_suggest(word, words);
    return ebs_error_usage("unknown %s '%s' (%s)", option, word, hint);
}

static ebs_error *choose_output(const diff_options *options, diff_plan *plan)
{
    static const char *const formats[] = {"table", "csv", "json", "svg", "html", NULL};
    static const ebs_exporter exporters[] = {NULL, NULL, NULL, ebs_export_svg_comparison,
                                             ebs_export_html_comparison};
    const char *ending = options->output ? strrchr(options->output, '.') : NULL;
    bool names_format = ending && g_strv_contains(formats + EBS_FORMAT_JSON + 1, ending + 1);
    const char *usual = names_format ? ending + 1 : "table";
    int format;
    EBS_TRY(choose_word("--format", options->format ?: usual, formats, &format));
    plan->draws = exporters[format];
    plan->format = plan->draws ? EBS_FORMAT_CSV : (ebs_format)format;
    if (options->output && (!plan->draws || !*options->output))
        return ebs_error_usage(
            "-o takes the name of a file for --format svg or html; rows go to standard output");
    if (plan->draws && !options->output && isatty(STDOUT_FILENO))
        return ebs_error_usage("%s is not for a terminal; give -o FILE", formats[format]);
    plan->limit = plan->format == EBS_FORMAT_TABLE && isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0;
    return ebs_parse_limit(options->limit, &plan->limit);
}

/* An event such as cpu/event=1,umask=2/ has commas of its own. */
static GStrv split_events(char *const *lists)
{
    g_autoptr(GStrvBuilder) events = g_strv_builder_new();
    for (; *lists; lists++) {
        g_auto(GStrv) names = g_strsplit(**lists ? *lists : " ", ",", strchr(*lists, '/') ? 1 : -1);
        for (char **name = names; *name; name++)
            g_strv_builder_add(events, g_strstrip(*name));
    }
    return g_strv_builder_end(events);
}

static ebs_error *choose_keys(const char *by, const diff_plan *plan, ebs_key_list *keys)
{
    EBS_TRY(ebs_key_list_parse(keys, by ?: "function", EBS_COMPARABLE_KEYS));
    if (plan->draws && keys->set != EBS_BY_FUNCTION)
        return ebs_error_usage(
            "--by: a flame graph is of functions; leave --by out, or print rows");
    if (keys->set & EBS_BY_RESULT && keys->set & EBS_BY_PLACE)
        return ebs_error_usage("--by: host and rank do not go with function or module here; "
                               "compare the files of one host or rank");
    return NULL;
}

static ebs_error *make_plan(const diff_options *options, ebs_reading_options *reading,
                            diff_plan *plan)
{
    EBS_TRY(choose_output(options, plan));
    if (options->fail_on && !options->fail_above)
        return ebs_error_usage("--fail-on needs a limit, as in --fail-above 5");
    if (options->fail_above)
        EBS_TRY(ebs_parse_percent("--fail-above", options->fail_above, &plan->gate.limit_pct));
    EBS_TRY(ebs_gate_choose_rows(&plan->gate, options->fail_on));
    int figure = 0;
    if (options->compare)
        EBS_TRY(choose_word("--compare", options->compare, (const char *[]){"self", "total", NULL},
                            &figure));
    plan->events = options->events ? split_events(options->events) : NULL;
    EBS_TRY(ebs_reading_prepare(reading));

    /* No filter on stacks or threads changes the elapsed time, so with one it is not the point. */
    bool is_whole = !reading->stack_filter && !reading->filter.threads && !reading->filter.pids;
    plan->request = (ebs_runs_request){
        .sides = {(const char *const *)options->sides[0], (const char *const *)options->sides[1]},
        .events = (const char *const *)plan->events,
        .with_elapsed = plan->gate.totals_only && !options->events && is_whole,
        .figure = !options->compare ? EBS_COMPARE_USUAL
                  : figure          ? EBS_COMPARE_TOTAL
                                    : EBS_COMPARE_SELF,
        .filter = &reading->filter,
        .query = {.shape = plan->draws ? EBS_TOP_DOWN : EBS_FLAT,
                  .locator = reading->locator,
                  .filter = reading->stack_filter,
                  .inlining =
                      plan->format == EBS_FORMAT_TABLE ? EBS_INLINED_PARTS : EBS_INLINED_FOLDED}};
    return choose_keys(options->by, plan, &plan->request.keys);
}

static ebs_error *draw(const diff_options *options, ebs_exporter exporter,
                       ebs_comparison comparison, ebs_notices *notices)
{
    g_autofree char *before = g_strjoinv(" ", options->sides[0]);
    g_autofree char *after = g_strjoinv(" ", options->sides[1]);
    g_autofree char *title = g_strdup_printf("From %s to %s", before, after);
    comparison.title = title;
    /* The selection keeps the picture from replacing one of the results. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    ebs_strv_add_all(builder, options->sides[0]);
    ebs_strv_add_all(builder, options->sides[1]);
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    g_autoptr(ebs_selection) selection = NULL;
    EBS_TRY(ebs_selection_new((const char *const *)paths, NULL, &selection));
    return ebs_export_to_file(
        exporter, &(ebs_export_request){.selection = selection, .comparison = &comparison},
        options->output ?: "-", notices);
}

/* Sets `*compared` if the results are those of `ebs stat`. */
static ebs_error *compare_counts(const diff_options *options, const diff_plan *plan, bool *compared,
                                 bool *regressed)
{
    g_autoptr(ebs_selection) before = NULL, after = NULL;
    EBS_TRY(ebs_selection_new(plan->request.sides[0], NULL, &before));
    EBS_TRY(ebs_selection_new(plan->request.sides[1], NULL, &after));
    *compared = ebs_selection_has_counts(before) || ebs_selection_has_counts(after);
    if (!*compared)
        return NULL;
    if (options->by)
        return ebs_error_usage(
            "--by: the counts of 'ebs stat' are compared as wholes; leave it out");
    if (plan->draws || plan->request.query.filter || plan->gate.functions)
        return ebs_error_usage(
            "the results hold the counts of 'ebs stat', and have no functions to "
            "draw or to choose among; 'ebs run' records those");
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(ebs_selection) first = NULL, second = NULL;
    EBS_TRY(ebs_selection_new(plan->request.sides[0], plan->request.filter, &first));
    EBS_TRY(ebs_selection_new(plan->request.sides[1], plan->request.filter, &second));
    g_autoptr(GArray) changes = NULL;
    EBS_TRY(ebs_counts_diff((ebs_selection *[]){first, second}, plan->events, notices, &changes));
    ebs_print_count_changes(changes, plan->format);
    ebs_say_notices(notices);
    *regressed = options->fail_above && ebs_say_count_regressions(changes, plan->gate.limit_pct);
    return NULL;
}

static ebs_error *compare(GOptionContext *context, char **argv, bool *regressed)
{
    g_auto(diff_options) options = {0};
    g_auto(ebs_reading_options) reading = {0};
    g_auto(GStrv) words = spell_out_lists(argv);
    EBS_TRY(parse(context, words, &options, &reading));
    EBS_TRY(choose_sides(&options, reading.results));
    g_auto(diff_plan) plan = {0};
    EBS_TRY(make_plan(&options, &reading, &plan));

    g_autoptr(ebs_notices) notices = ebs_notices_new();
    for (int side = 0; side < 2; side++)
        EBS_TRY(ebs_import_perf_data_among((const char *const *)options.sides[side],
                                           (const char *const *)reading.symbol_paths));
    bool compared = false;
    EBS_TRY(compare_counts(&options, &plan, &compared, regressed));
    if (compared)
        return NULL;
    g_auto(ebs_runs) runs = {0};
    EBS_TRY(ebs_runs_read(&plan.request, notices, &runs));
    EBS_TRY(ebs_reading_check_patterns(&reading));
    /* An earlier build has usually gone. That matters only if a pattern may have missed its
     * inlined functions. */
    ebs_stack_rules rules = ebs_stack_filter_rules(reading.stack_filter);
    if (!(rules.needed | rules.banned | rules.hidden))
        g_clear_pointer(&reading.locator, ebs_locator_free);
    g_autoptr(ebs_matching) matching = ebs_matching_new(&runs);
    g_auto(ebs_diff) diff = {0};
    ebs_diff_runs(&runs, matching, &diff);
    EBS_TRY(ebs_gate_check(&plan.gate, &diff));

    g_autofree char *left = ebs_runs_describe_filter(&runs);
    if (plan.draws)
        EBS_TRY(draw(&options, plan.draws, (ebs_comparison){&runs, matching, &diff, .note = left},
                     notices));
    else
        ebs_print_diff(&runs, &diff, plan.format, plan.limit, options.limit != NULL);
    if (left && plan.format == EBS_FORMAT_TABLE)
        ebs_print_line(stdout, "%s.", left);
    else if (left)
        ebs_notice(notices, "%s", left);
    ebs_say_notices(notices);
    *regressed = options.fail_above && name_regressions(&runs, &diff, &plan.gate);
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
                "ebs diff --before old/*.ebs --after new/*.ebs --fail-above 5 --fail-on total\n"
                "ebs diff old new --event wall --no-kernel\n"
                "ebs diff old new -o change.html\n",
    .main = diff_main,
};
