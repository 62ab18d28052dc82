#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/reading.h"

enum {
    LEAST_DETAIL = 1000,
    MOST_DETAIL = 20000000 /* past this, browsers run out of memory */
};

/* In the current folder: r000.html for r000.ebs, and ranks.html for results in ranks/. */
static char *default_path(const ebs_selection *selection)
{
    g_autofree char *first = g_canonicalize_filename(ebs_selection_path(selection, 0), NULL);
    g_autofree char *folder = g_path_get_dirname(first);
    g_autofree char *name =
        g_path_get_basename(ebs_selection_count(selection) > 1 ? folder : first);
    if (g_str_has_suffix(name, ".ebs"))
        *strrchr(name, '.') = '\0';
    return g_strconcat(g_str_equal(name, "/") ? "ebs" : name, ".html", NULL);
}

static bool is_set(const char *variable)
{
    const char *value = g_getenv(variable);
    return value && *value;
}

/* Does not wait for the browser. $BROWSER is a program and its arguments; no shell sees it. */
static void open_page(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *uri = g_filename_to_uri(absolute, NULL, NULL);
    const char *opener = is_set("BROWSER") ? g_getenv("BROWSER") : "xdg-open";
    g_autoptr(GError) failure = NULL;
    g_auto(GStrv) words = NULL;
    int count = 0;
    if (g_shell_parse_argv(opener, &count, &words, &failure)) {
        words = g_renew(char *, words, count + 2);
        words[count] = g_steal_pointer(&uri);
        words[count + 1] = NULL;
        g_spawn_async(NULL, words, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                      NULL, NULL, NULL, &failure);
    }
    if (failure)
        ebs_say("cannot open it (%s); open it in a browser yourself, or set BROWSER",
                failure->message);
}

static void announce(const char *path, bool wanted_open)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return;
    if (wanted_open && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") && !is_set("BROWSER")) {
        ebs_say("wrote %s; there is no display here, so copy it to where you have a browser", path);
        return;
    }
    ebs_say("wrote %s", path);
    if (wanted_open)
        open_page(path);
}

static ebs_error *view_results(GOptionContext *context, char **argv)
{
    g_autofree char *output = NULL, *event = NULL, *detail = NULL;
    gboolean no_open = FALSE, no_source = FALSE;
    g_auto(ebs_reading_options) reading = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The page to write; by default the result's name with .html", "FILE"},
        {"no-open", 0, 0, G_OPTION_ARG_NONE, &no_open, "Write the page, but start no browser",
         NULL},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &event,
         "The event to show first: a sampled one, switches, off-cpu, wall or critical-path",
         "EVENT"},
        {"max-detail", 0, 0, G_OPTION_ARG_FILENAME, &detail,
         "Thin the page past this many samples or switches (2000000)", "N"},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &no_source,
         "Leave the text of source files out of the page, for sharing", NULL},
        {0},
    };
    EBS_TRY(ebs_reading_parse(context, argv, entries, EBS_READS_STACKS, &reading));

    uint64_t limit = 0;
    if (detail)
        EBS_TRY(ebs_error_prefix(ebs_parse_count(detail, LEAST_DETAIL, MOST_DETAIL, &limit),
                                 "--max-detail: "));
    if (output && !*output)
        return ebs_error_usage("-o needs the name of a file");
    EBS_TRY(ebs_reading_open(&reading));
    if (!output)
        output = default_path(reading.selection);
    ebs_export_request request = {
        .event = event, .most_detail = limit, .without_source = no_source};
    EBS_TRY(ebs_reading_export(&reading, ebs_export_html, request, output));
    announce(output, !no_open);
    return NULL;
}

const ebs_command ebs_view_command = {
    .name = "view",
    .operands = "[RESULT…]",
    .summary = "show the timeline, flame graph and call trees in a browser",
    .examples = "ebs view\n"
                "ebs view r003.ebs --from 2s --to 3s --event off-cpu\n"
                "ebs view ranks/ --no-open -o job.html",
    .run = view_results,
};
