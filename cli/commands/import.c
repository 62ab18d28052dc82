#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/perf_data.h"
#include "cli/print/hotspots.h"
#include "engine/run/output.h"

enum {
    SUMMARY_ROWS = 5
};

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static ebs_error *import_file(GOptionContext *context, char **argv)
{
    g_autofree char *pattern = NULL;
    g_auto(GStrv) operands = NULL, symbol_paths = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &pattern,
         "The result to write; by default the next rNNN.ebs", "FILE"},
        {"symbol-path", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &symbol_paths,
         "Also look here for the recorded binaries", "DIR"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    EBS_TRY(ebs_command_parse(context, argv, &operands));
    if (operands[0] && operands[1])
        return ebs_error_usage("import takes one file; name the result with -o, as in: ebs import "
                               "%s -o run.ebs",
                               operands[0]);
    const char *path = operands[0] ?: "perf.data";
    if (pattern && (!*pattern || g_str_equal(pattern, "-") || is_same_file(pattern, path)))
        return ebs_error_usage("-o needs the name of another file, such as -o run.ebs");

    g_autoptr(ebs_output) output = NULL;
    EBS_TRY(ebs_output_new(pattern, &output));
    EBS_TRY(ebs_import_perf_data(path, (const char *const *)symbol_paths, output->file.fd));
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_output_publish(output, notices));
    ebs_say_notices(notices);
    if (output->is_device)
        return NULL;
    EBS_TRY(ebs_print_hotspots(stderr, output->path, SUMMARY_ROWS));
    EBS_TRY(ebs_say_import_notices(output->path));
    ebs_say("wrote %s", output->path);
    return NULL;
}

const ebs_command ebs_import_command = {
    .name = "import",
    .operands = "[PERF.DATA]",
    .summary = "turn a recording of perf's into a result",
    .examples = "ebs import perf.data -o run.ebs\n"
                "ebs import old/perf.data --symbol-path old/build\n"
                "perf record -g -o - ./app | ebs import -",
    .run = import_file,
};
