#include "cli/reading.h"

#include <string.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/perf_data.h"

enum {
    MOST_WARNINGS = 10
};

static bool is_live_filter(const GOptionEntry *entry)
{
    return g_strv_contains((const char *[]){"thread", "cpu", "region", NULL}, entry->long_name);
}

static void add_filters(GOptionContext *context, unsigned shared, ebs_reading_options *reading)
{
    ebs_filter *filter = &reading->filter;
    const GOptionEntry entries[] = {
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &filter->from,
         "Start at an offset (12.5s), a time of day (01:23:45) or before the end (-5s)", "TIME"},
        {"to", 0, 0, G_OPTION_ARG_FILENAME, &filter->to, "End at this time", "TIME"},
        {"at", 0, 0, G_OPTION_ARG_FILENAME, &filter->at, "Only the interval around this time",
         "TIME"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &filter->interval,
         "The width of --at (default 1s) and of a timeline's rows", "LENGTH"},
        {"thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->threads,
         "Only these threads, by TID, by name or as 701.2", "LIST"},
        {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->pids, "Only these processes", "LIST"},
        {"cpu", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->cpus, "Only these CPUs, as in 0-3,8",
         "LIST"},
        {"region", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->regions,
         "Only inside this region; may be repeated", "NAME"},
        {"slowest", 0, 0, G_OPTION_ARG_FILENAME, &filter->slowest,
         "Only the longest instances of --region: 10 of them, or 1%", "N"},
        {0},
    };
    for (const GOptionEntry *entry = entries; entry->long_name; entry++)
        if (shared & EBS_TAKES_FILTERS || is_live_filter(entry))
            g_option_context_add_main_entries(context, (GOptionEntry[]){*entry, {0}}, NULL);
}

static void add_stack_filters(GOptionContext *context, unsigned shared,
                              ebs_reading_options *reading)
{
    ebs_stack_options *options = &reading->stack_options;
    const GOptionEntry entries[] = {
        {"module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->modules,
         "Leave out the frames of all other binaries", "LIST"},
        {"focus", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->focus,
         "Only stacks that have such a function", "REGEX"},
        {"ignore", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->ignore,
         "Only stacks that have no such function", "REGEX"},
        {"hide", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->hide,
         "Leave such functions out of stacks; their cost goes to their callers", "REGEX"},
        {"no-kernel", 0, 0, G_OPTION_ARG_NONE, &options->no_kernel,
         "Leave out the kernel's frames likewise", NULL},
        {"depth", 0, 0, G_OPTION_ARG_FILENAME, &reading->depth,
         "Only the first N levels of a tree, or the outermost N frames of a stack", "N"},
        {0},
    };
    g_option_context_add_main_entries(context, shared & EBS_TAKES_MODULE ? entries : entries + 1,
                                      NULL);
}

static void add_paths(GOptionContext *context, ebs_reading_options *reading)
{
    const GOptionEntry entries[] = {
        {"symbol-path", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reading->symbol_paths,
         "Also look here for binaries and debug files", "DIR"},
        {"source-map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reading->source_maps,
         "Sources that were built under OLD are now under NEW", "OLD=NEW"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
}

void ebs_reading_add_options(GOptionContext *context, unsigned shared, ebs_reading_options *reading)
{
    if (shared & EBS_TAKES_FORMAT)
        ebs_format_add_option(context, &reading->format);
    if (shared & (EBS_TAKES_FILTERS | EBS_TAKES_LIVE_FILTERS))
        add_filters(context, shared, reading);
    if (shared & EBS_TAKES_STACK_FILTERS)
        add_stack_filters(context, shared, reading);
    if (shared & EBS_TAKES_PATHS)
        add_paths(context, reading);
}

ebs_error *ebs_reading_read_options(ebs_reading_options *reading)
{
    uint64_t depth = 0;
    if (reading->depth)
        EBS_TRY(
            ebs_error_prefix(ebs_parse_count(reading->depth, 1, G_MAXINT, &depth), "--depth: "));
    reading->stack_options.depth = (uint32_t)depth;
    return NULL;
}

ebs_error *ebs_reading_parse(GOptionContext *context, char **argv, const GOptionEntry *own,
                             unsigned shared, ebs_reading_options *reading)
{
    g_option_context_add_main_entries(context, own, NULL);
    ebs_reading_add_options(context, shared, reading);
    EBS_TRY(ebs_command_parse(context, argv, &reading->results));
    return ebs_reading_read_options(reading);
}

ebs_error *ebs_reading_prepare(ebs_reading_options *reading)
{
    EBS_TRY(ebs_stack_filter_new(&reading->stack_options, &reading->stack_filter));
    return ebs_locator_new((const char *const *)reading->symbol_paths,
                           (const char *const *)reading->source_maps, &reading->locator);
}

ebs_error *ebs_reading_check_patterns(const ebs_reading_options *reading)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_stack_filter_check(reading->stack_filter, notices));
    ebs_say_notices(notices);
    return NULL;
}

ebs_error *ebs_reading_open(ebs_reading_options *reading)
{
    EBS_TRY(ebs_reading_prepare(reading));
    if (!reading->results[0])
        ebs_default_to_perf_data(&reading->results);
    EBS_TRY(ebs_import_perf_data_among((const char *const *)reading->results,
                                       (const char *const *)reading->symbol_paths));
    EBS_TRY(ebs_selection_new((const char *const *)reading->results, &reading->filter,
                              &reading->selection));
    for (size_t i = 0; !reading->takes_counts && i < ebs_selection_count(reading->selection); i++)
        if (ebs_selection_setup(reading->selection, i)->has_counts)
            return ebs_error_usage("%s holds the counts of 'ebs stat', which only 'ebs report', "
                                   "'ebs diff' and 'ebs info' read; 'ebs run' records the rest",
                                   ebs_selection_path(reading->selection, i));
    return NULL;
}

ebs_error *ebs_reading_open_one(ebs_reading_options *reading, const char *command, ebs_view **view)
{
    EBS_TRY(ebs_reading_open(reading));
    size_t count = ebs_selection_count(reading->selection);
    if (count > 1)
        return ebs_error_usage("%s reads one result, not %zu; name one, such as %s", command, count,
                               ebs_selection_path(reading->selection, 0));
    return ebs_selection_open(reading->selection, 0, view);
}

ebs_error *ebs_reading_export(const ebs_reading_options *reading, ebs_exporter exporter,
                              ebs_export_request request, const char *path)
{
    request.selection = reading->selection;
    request.locator = reading->locator;
    request.stack_filter = reading->stack_filter;
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_export_to_file(exporter, &request, path, notices));
    ebs_say_notices(notices);
    return NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* They come in the order that threads met them, and a job that was killed has one for each rank. */
static void say_warnings(const ebs_notices *warnings)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)warnings, NULL, NULL);
    g_ptr_array_sort(sorted, compare_texts);
    g_ptr_array_set_size(sorted, MIN(warnings->len, MOST_WARNINGS));
    ebs_say_notices(sorted);
    if (sorted->len < warnings->len)
        ebs_say("notice: and %u more about the files; 'ebs info RESULT' gives each one's",
                warnings->len - sorted->len);
}

void ebs_reading_close(ebs_reading_options *reading)
{
    if (reading->selection)
        say_warnings(ebs_selection_warnings(reading->selection));
    if (reading->locator)
        ebs_say_notices(ebs_locator_notices(reading->locator));
    g_clear_pointer(&reading->locator, ebs_locator_free);
    ebs_selection_free(reading->selection);
    g_strfreev(reading->results);
    g_free(reading->filter.from);
    g_free(reading->filter.to);
    g_free(reading->filter.at);
    g_free(reading->filter.interval);
    g_strfreev(reading->filter.threads);
    g_strfreev(reading->filter.pids);
    g_strfreev(reading->filter.cpus);
    g_strfreev(reading->filter.regions);
    g_free(reading->filter.slowest);
    ebs_stack_filter_free(reading->stack_filter);
    g_strfreev(reading->stack_options.focus);
    g_strfreev(reading->stack_options.ignore);
    g_strfreev(reading->stack_options.hide);
    g_strfreev(reading->stack_options.modules);
    g_free(reading->depth);
    g_strfreev(reading->symbol_paths);
    g_strfreev(reading->source_maps);
    *reading = (ebs_reading_options){0};
}
