#include <unistd.h>

#include "analysis/measures.h"
#include "base/each.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print/bottlenecks.h"
#include "cli/print/count_results.h"
#include "cli/print/figures.h"
#include "cli/print/region_columns.h"
#include "cli/print/report_print.h"
#include "cli/print/trust.h"
#include "cli/reading.h"

enum {
    TERMINAL_ROWS = 40,
    LONGEST_TARGET = 50,
    NOTABLE_PCT = 10
};
#define TREE_LEAST_PCT 0.5

typedef struct {
    GStrv by;
    char *tree;
    char *event;
    char *sort;
    char *limit;
    char *least_pct;
    gboolean imbalance;
    char *around;
    gboolean inline_rows;
    gboolean no_inline;
} report_options;

static void clear_options(report_options *options)
{
    g_strfreev(options->by);
    g_free(options->tree);
    g_free(options->around);
    g_free(options->event);
    g_free(options->sort);
    g_free(options->limit);
    g_free(options->least_pct);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(report_options, clear_options)

static ebs_error *parse(GOptionContext *context, char **argv, report_options *options,
                        ebs_reading_options *reading)
{
    g_autofree char *other_keys = ebs_key_names(~EBS_BY_FUNCTION);
    g_autofree char *keys = g_strconcat("function (the default), ", other_keys, NULL);
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->by, keys, "KEY[,KEY...]"},
        {"tree", 0, 0, G_OPTION_ARG_FILENAME, &options->tree,
         "Show callees under their callers, or callers under their callees", "top-down|bottom-up"},
        {"around", 0, 0, G_OPTION_ARG_FILENAME, &options->around,
         "Show one function's callers and callees", "FUNCTION"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &options->event,
         "One event or metric; also switches, off-cpu, wall and critical-path", "NAME"},
        {"imbalance", 0, 0, G_OPTION_ARG_NONE, &options->imbalance,
         "Show how each function differs among the ranks, and which has the most", NULL},
        {"sort", 0, 0, G_OPTION_ARG_FILENAME, &options->sort, "The order of a flat list",
         "self|total"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &options->limit,
         "Only the N heaviest rows of each event; 0 shows all", "N"},
        {"min-pct", 0, 0, G_OPTION_ARG_FILENAME, &options->least_pct,
         "Only rows with at least this share (0.5 for a tree in a table)", "PCT"},
        {"inline", 0, 0, G_OPTION_ARG_NONE, &options->inline_rows,
         "Give inlined functions rows of their own in a flat table, as trees, CSV and JSON do",
         NULL},
        {"no-inline", 0, 0, G_OPTION_ARG_NONE, &options->no_inline,
         "Count inlined functions as part of the function that holds them", NULL},
        {0},
    };
    return ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_READS_STACKS, reading);
}

static ebs_error *choose(const char *option, const char *word, const char *first,
                         const char *second, bool *is_second)
{
    *is_second = g_ascii_strcasecmp(word, second) == 0;
    if (*is_second || g_ascii_strcasecmp(word, first) == 0)
        return NULL;
    g_autofree char *hint = ebs_text_suggest(word, (const char *[]){first, second, NULL});
    return ebs_error_usage("%s: unknown value '%s'; %s", option, word, hint);
}

static ebs_error *read_query(const report_options *options, ebs_key_list *keys, ebs_query *query)
{
    *query = (ebs_query){.event = options->event, .imbalance = options->imbalance};
    for (char **list = options->by; list && *list; list++)
        EBS_TRY(ebs_key_list_parse(keys, *list, ~0U));
    if (!query->event && keys->set & EBS_BY_WAKER)
        query->event = EBS_EVENT_OFF_CPU;
    if (options->tree) {
        bool bottom_up;
        EBS_TRY(choose("--tree", options->tree, "top-down", "bottom-up", &bottom_up));
        query->shape = bottom_up ? EBS_BOTTOM_UP : EBS_TOP_DOWN;
    }
    if (options->around && options->tree)
        return ebs_error_usage("--around shows both directions; leave out --tree, or use --focus");
    if (options->around)
        query->shape = EBS_AROUND;
    if (query->shape != EBS_FLAT && (options->imbalance || options->sort))
        return ebs_error_usage("%s is for a flat list; leave out %s",
                               options->sort ? "--sort" : "--imbalance",
                               options->tree ? "--tree" : "--around");
    if (keys->set & EBS_BY_BRANCH &&
        (query->shape != EBS_FLAT || options->imbalance || options->sort))
        return ebs_error_usage("--by branch is a flat list in order of count; leave out --tree, "
                               "--around, --imbalance and --sort");
    if (keys->set & EBS_BY_BRANCH && ebs_derived_measure(options->event))
        return ebs_error_usage("--by branch counts the records of a sampled event, which %s is not",
                               options->event);
    if (options->inline_rows && options->no_inline)
        return ebs_error_usage("give --inline or --no-inline, not both");
    if (options->imbalance && keys->set & ~(EBS_BY_PLACE | EBS_BY_REASON))
        return ebs_error_usage("--imbalance compares the ranks by function, module, line or "
                               "reason; for each rank's own rows, use --by rank,function instead");
    if (!keys->set || (options->tree && !(keys->set & EBS_BY_PLACE)) ||
        (options->around && !(keys->set & EBS_BY_LINE)))
        ebs_key_list_add(keys, EBS_BY_FUNCTION);
    return NULL;
}

/* People first want the functions that exist in the binary, as `run` and `diff` list them. */
static ebs_inlining choose_inlining(const report_options *options, ebs_format format,
                                    const ebs_query *query)
{
    if (options->no_inline)
        return EBS_INLINED_FOLDED;
    if (options->inline_rows || format != EBS_FORMAT_TABLE || query->shape != EBS_FLAT ||
        (query->keys & (EBS_BY_FUNCTION | EBS_BY_LINE)) != EBS_BY_FUNCTION)
        return EBS_INLINED_FRAMES;
    return query->imbalance ? EBS_INLINED_FOLDED : EBS_INLINED_PARTS;
}

/* Cutting stacks makes the last level of a top-down tree take the cost of what it calls. Other
 * trees do not start at the outermost frame, so their rows are cut instead. */
static void choose_depth(const ebs_query *query, ebs_stack_options *filter, ebs_row_choice *choice)
{
    bool of_modules = (query->keys & EBS_BY_PLACE) == EBS_BY_MODULE;
    if (query->shape == EBS_FLAT || (query->shape == EBS_TOP_DOWN && !of_modules))
        return;
    choice->depth = filter->depth ?: query->shape == EBS_AROUND;
    filter->depth = 0;
}

/* A function of just the name that --around gives comes before those that it is short for. */
static ebs_error *make_profile(ebs_reading_options *reading, ebs_query *query,
                               ebs_profile **profile)
{
    query->filter = reading->stack_filter;
    EBS_TRY(ebs_profile_new(reading->selection, query, profile));
    ebs_stack_options *options = &reading->stack_options;
    if (!options->around || ebs_stack_filter_found_around(query->filter))
        return NULL;
    g_clear_pointer(profile, ebs_profile_free);
    g_clear_pointer(&reading->stack_filter, ebs_stack_filter_free);
    options->around_in_short = true;
    EBS_TRY(ebs_stack_filter_new(options, &reading->stack_filter));
    query->filter = reading->stack_filter;
    return ebs_profile_new(reading->selection, query, profile);
}

static ebs_error *read_choice(const report_options *options, ebs_format format, unsigned keys,
                              ebs_row_choice *choice)
{
    bool for_people = format == EBS_FORMAT_TABLE && !options->limit && !options->least_pct;
    if (for_people && options->tree)
        choice->least_pct = TREE_LEAST_PCT;
    else if (for_people && keys & (EBS_BY_PLACE | EBS_BY_BRANCH) && isatty(STDOUT_FILENO))
        choice->limit = TERMINAL_ROWS;
    const ebs_measure *derived = ebs_derived_measure(options->event);
    choice->by_total = derived && derived->by_total;
    if (options->sort)
        EBS_TRY(choose("--sort", options->sort, "self", "total", &choice->by_total));
    uint64_t limit = choice->limit;
    EBS_TRY(ebs_parse_limit(options->limit, &limit));
    choice->limit = limit;
    if (options->least_pct)
        EBS_TRY(ebs_parse_percent("--min-pct", options->least_pct, &choice->least_pct));
    return NULL;
}

/* Two jobs in one folder are easy to overlook. */
static void note_repeated_rank(const ebs_selection *selection)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        int rank = ebs_selection_setup(selection, i)->rank;
        const char *path = ebs_selection_path(selection, i);
        const char *earlier = g_hash_table_lookup(paths, GINT_TO_POINTER(rank));
        if (rank >= 0 && earlier) {
            ebs_say(
                "notice: rank %d has several results, such as %s and %s; each rank's are summed",
                rank, earlier, path);
            return;
        }
        g_hash_table_insert(paths, GINT_TO_POINTER(rank), (void *)path);
    }
}

static ebs_error *check_results(const ebs_selection *selection, const ebs_query *query)
{
    size_t count = ebs_selection_count(selection), sampled = 0, stacked = 0, ranked = 0;
    for (size_t i = 0; i < count; i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        sampled += setup->events->len > 0;
        stacked += setup->has_stacks;
        ranked += setup->rank >= 0;
    }
    const char *subject = count == 1 ? ebs_selection_path(selection, 0) : "each result";
    bool from_switches = ebs_derived_measure(query->event);
    if (!sampled && !query->event)
        ebs_say("notice: %s was recorded with --events none, and has no samples; try 'ebs threads' "
                "or 'ebs report --event off-cpu --by thread'",
                subject);
    else if (!stacked && !from_switches && query->shape != EBS_FLAT)
        ebs_say("notice: %s was recorded without stacks, so the tree has no callers; record with "
                "--stacks auto",
                subject);
    if (query->keys & EBS_BY_RANK && ranked < count)
        ebs_say("notice: results from outside MPI and Slurm have no rank; --by file tells them "
                "apart");
    if (query->imbalance || (query->keys & (EBS_BY_RANK | EBS_BY_FILE)) == EBS_BY_RANK)
        note_repeated_rank(selection);
    if (query->imbalance && count < 2)
        return ebs_error_usage("--imbalance compares ranks, but %s is one result; name them all, "
                               "or their folder",
                               subject);
    return NULL;
}

static void name_result(const ebs_report *report)
{
    g_autofree char *target =
        ebs_text_printable(ebs_selection_setup(report->profile->selection, 0)->target);
    g_autoptr(GString) line = g_string_new(target);
    if (g_utf8_strlen(target, -1) > LONGEST_TARGET) {
        g_string_truncate(line, g_utf8_offset_to_pointer(target, LONGEST_TARGET) - target);
        g_string_append(line, "...");
    }
    uint64_t notices = report->profile->quality.notices;
    if (notices)
        g_string_append_printf(line, " (%s notice%s: see 'ebs info')",
                               ebs_count_figure(notices).text, ebs_plural(notices));
    ebs_print_line(stdout, "%s: %s", ebs_selection_path(report->profile->selection, 0), line->str);
}

static ebs_error *print_for_people(const ebs_report *report)
{
    const ebs_profile *profile = report->profile;
    if (profile->left_out && !profile->whole[0].total_samples && profile->events->len == 1) {
        puts("No stack passes all the filters.\n");
    } else if (report->keys->keys & EBS_BY_BRANCH) {
        EBS_TRY(ebs_report_print_branches(report));
    } else if (profile->ledger->count) {
        size_t left_out;
        EBS_TRY(profile->query.imbalance ? ebs_report_print_imbalance(report, &left_out)
                                         : ebs_report_print_table(report, &left_out));
        ebs_print_left_out(left_out);
        putchar('\n');
        EBS_TRY(ebs_print_bottlenecks(stdout, profile));
    } else if (profile->quality.never_on == profile->quality.results) {
        puts("Nothing was recorded, because sampling was never on.\n");
    } else {
        puts(profile->filtered ? "Nothing was recorded that matches the filters.\n"
                               : "Nothing was recorded to report on.\n");
    }
    if (profile->quality.results == 1)
        name_result(report);
    else if (profile->quality.notices)
        puts("some results have notices: see 'ebs info RESULT'");
    ebs_print_trust(stdout, profile);
    if (profile->query.keys & EBS_BY_LEVEL && !profile->query.event &&
        ebs_has_measure(ebs_selection_setup(profile->selection, 0), EBS_EVENT_LATENCY))
        puts("--event latency gives the cycles that these accesses took");
    return NULL;
}

static ebs_error *print_for_programs(const ebs_report *report)
{
    size_t left_out;
    EBS_TRY(report->keys->keys & EBS_BY_BRANCH ? ebs_report_print_branches(report)
            : report->profile->query.imbalance ? ebs_report_print_imbalance(report, &left_out)
                                               : ebs_report_print_records(report));
    g_autoptr(ebs_notices) doubts = ebs_profile_doubts(report->profile);
    ebs_say_notices(doubts);
    return NULL;
}

static ebs_error *measure_regions(ebs_selection *selection, GHashTable **lengths)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_measure_regions(selection, notices, lengths));
    ebs_region_note_flaws(*lengths, notices);
    if (!g_hash_table_size(*lengths))
        ebs_notice(notices, "there are no regions here; a program marks them with ebs.h, and a "
                            "script with 'mark NAME' on --control");
    ebs_say_notices(notices);
    return NULL;
}

/* A region that only waits, or only holds others, has no samples but still has its lengths. */
static void add_every_region(ebs_profile *profile, GHashTable *lengths)
{
    EBS_EACH_VALUE(const ebs_region_lengths, region, lengths) {
        ebs_label label = EBS_BLANK_LABEL;
        label.text[EBS_LABEL_REGION] = region->name;
        ebs_ledger_node(profile->ledger, EBS_NONE, ebs_labels_intern(profile->labels, &label));
    }
}

static ebs_error *report_on(GOptionContext *context, char **argv)
{
    g_auto(report_options) options = {0};
    g_auto(ebs_reading_options) reading = {.takes_counts = true};
    EBS_TRY(parse(context, argv, &options, &reading));

    ebs_key_list keys = {0};
    ebs_report_keys columns;
    ebs_query query;
    ebs_report report = {.keys = &columns, .format = reading.format, .out = stdout};
    EBS_TRY(read_query(&options, &keys, &query));
    EBS_TRY(read_choice(&options, reading.format, keys.set, &report.choice));
    query.keys = keys.set;
    choose_depth(&query, &reading.stack_options, &report.choice);
    reading.stack_options.around = options.around;
    EBS_TRY(ebs_reading_open(&reading));
    if (ebs_selection_has_counts(reading.selection) && reading.stack_filter)
        return ebs_error_usage(
            "%s holds counts, which have no stacks to filter; record with 'ebs run'",
            ebs_selection_path(reading.selection, 0));
    if (ebs_selection_has_counts(reading.selection))
        return ebs_report_counts(reading.selection,
                                 options.by || options.tree || options.around ? keys.set : 0,
                                 options.event, reading.format);
    /* A thread's label is unique only in its own file. */
    if (ebs_selection_count(reading.selection) > 1 && keys.set & (EBS_BY_THREAD | EBS_BY_PROCESS))
        ebs_key_list_add(&keys, EBS_BY_FILE);
    query.keys = keys.set;
    ebs_report_keys_init(&columns, &keys);
    g_autoptr(GHashTable) region_lengths = NULL;
    if (keys.set & EBS_BY_REGION)
        EBS_TRY(measure_regions(reading.selection, &region_lengths));
    columns.region_lengths = region_lengths;
    if (options.around)
        ebs_report_keys_add_relation(&columns);
    /* The table of branches has a scan of its own, and needs only the profile's totals. */
    if (keys.set & EBS_BY_BRANCH)
        query.keys = EBS_BY_HOST;
    query.locator = reading.locator;
    query.inlining = choose_inlining(&options, reading.format, &query);
    query.recorded_names = options.no_inline && !(keys.set & EBS_BY_LINE) && !reading.symbol_paths;
    EBS_TRY(check_results(reading.selection, &query));

    g_autoptr(ebs_profile) profile = NULL;
    EBS_TRY(make_profile(&reading, &query, &profile));
    EBS_TRY(ebs_reading_check_patterns(&reading));
    if (profile->metric_only && query.imbalance)
        return ebs_error_usage("--imbalance compares events, and %s is a ratio or another metric",
                               query.event);
    if (query.keys == EBS_BY_REGION && !query.imbalance)
        add_every_region(profile, region_lengths);
    report.never_empty = !options.least_pct;
    report.profile = profile;
    EBS_TRY((reading.format == EBS_FORMAT_TABLE ? print_for_people : print_for_programs)(&report));
    double without_lines = ebs_profile_pct(profile, 0, profile->without_lines);
    if (without_lines >= NOTABLE_PCT)
        ebs_say("notice: %s of %s is in code with no line information; build it with -g, install "
                "its debug package, or give --symbol-path",
                ebs_pct_figure(without_lines).text, (char *)profile->events->pdata[0]);
    return NULL;
}

const ebs_command ebs_report_command = {
    .name = "report",
    .operands = "[RESULT...]",
    .summary = "show hotspots and call trees",
    .examples = "ebs report\n"
                "ebs report --tree top-down\n"
                "ebs report --around malloc\n"
                "ebs report --focus '^parse' --no-kernel --tree top-down --depth 6\n"
                "ebs report --by thread,function --format csv r003.ebs\n"
                "ebs report --event off-cpu --tree bottom-up\n"
                "ebs report --event critical-path --by process,function\n"
                "ebs report --at 01:23:45 --thread 701 --tree top-down\n"
                "ebs report --imbalance results/\n",
    .run = report_on,
};
