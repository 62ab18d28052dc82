#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

typedef struct {
    const char *name;
    ebs_exporter exporter;
    const char *endings[5]; /* of file names that mean this format */
    bool is_text;
} export_format;

static const export_format formats[] = {
    {"sqlite", ebs_export_sqlite, {".sqlite", ".sqlite3", ".db"}, false},
    {"pprof", ebs_export_pprof, {".pprof", ".pb.gz"}, false},
    {"folded", ebs_export_folded, {".folded"}, true},
    {"perfetto", ebs_export_perfetto, {".pftrace", ".perfetto-trace", ".perfetto"}, false},
    {"svg", ebs_export_svg, {".svg"}, false},
    {"perf", ebs_export_perf, {".data"}, false},
    {"perf-script", ebs_export_perf_script, {".perf"}, true},
    {"html", ebs_export_html, {".html", ".htm"}, false},
};

static bool has_ending(const export_format *format, const char *path)
{
    for (const char *const *ending = format->endings; *ending; ending++)
        if (g_str_has_suffix(path, *ending))
            return true;
    return false;
}

static ebs_error *choose_format(const char *name, const char *path, const export_format **format)
{
    const char *names[G_N_ELEMENTS(formats) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        *format = &formats[i];
        names[i] = formats[i].name;
        if (name ? g_ascii_strcasecmp(name, names[i]) == 0 : has_ending(*format, path))
            return NULL;
    }
    if (!name) {
        g_autofree char *choices = g_strjoinv(", ", (char **)names);
        return ebs_error_usage("give --format: one of %s", choices);
    }
    g_autofree char *hint = ebs_text_suggest(name, names);
    return ebs_error_usage("unknown format '%s'; %s", name, hint);
}

static ebs_error *export_results(GOptionContext *context, char **argv)
{
    g_autofree char *format_name = NULL, *output = NULL, *event = NULL;
    gboolean no_source = FALSE;
    g_auto(ebs_reading_options) reading = {0};
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name,
         "sqlite, pprof, folded, perf, perf-script, perfetto, svg or html; by default what FILE's "
         "ending says",
         "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The file to write; by default, or with -, standard output", "FILE"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &event,
         "One event; pprof, folded, svg and html also take switches, off-cpu, wall and "
         "critical-path",
         "EVENT"},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &no_source,
         "Leave the text of source files out of an html page, for sharing", NULL},
        {0},
    };
    EBS_TRY(ebs_reading_parse(context, argv, entries, EBS_READS_STACKS, &reading));

    const char *path = output ? output : "-";
    if (!*path)
        return ebs_error_usage("-o needs the name of a file, or - for standard output");
    const export_format *format;
    EBS_TRY(choose_format(format_name, path, &format));
    if (g_str_equal(path, "-") && !format->is_text && isatty(STDOUT_FILENO))
        return ebs_error_usage("%s is not for a terminal; give -o FILE", format->name);
    EBS_TRY(ebs_reading_open(&reading));
    return ebs_reading_export(&reading, format->exporter,
                              (ebs_export_request){.event = event, .without_source = no_source},
                              path);
}

const ebs_command ebs_export_command = {
    .name = "export",
    .operands = "[RESULT…]",
    .summary = "write results for other tools",
    .examples = "ebs export --format sqlite -o run.sqlite\n"
                "ebs export r003.ebs --format pprof -o profile.pb.gz\n"
                "ebs export --event off-cpu --no-kernel -o waits.svg\n"
                "ebs export ranks/ --from 2s --to 3s --format perfetto -o job.pftrace",
    .run = export_results,
};
