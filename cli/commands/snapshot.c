#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "engine/flight/requests.h"
#include "engine/run/output.h"
#include "result/reader.h"

static ebs_error *say_what_next(const char *path)
{
    g_autoptr(ebs_result) result = NULL;
    EBS_TRY(ebs_result_open(path, &result));
    g_autofree char *safe = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    g_autofree char *word = ebs_text_shell_word(safe);
    ebs_say("wrote %s, from %.3fs to %.3fs of the run; next: ebs %s %s", path,
            ebs_seconds(result->sampling_start_ns), ebs_seconds(result->sampling_end_ns),
            result->setup->events->len ? "report" : "threads", word);
    return NULL;
}

static ebs_error *take_snapshot(GOptionContext *context, char **argv)
{
    g_autofree char *pattern = NULL;
    g_auto(GStrv) operands = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &pattern,
         "The result to write; by default the next rNNN.ebs", "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    EBS_TRY(ebs_command_parse(context, argv, &operands));
    if (g_strv_length(operands) != 1)
        return ebs_error_usage("snapshot takes one PID: that of an 'ebs run --keep T', which "
                               "'pgrep -a ebs' lists");
    uint64_t pid = 0;
    EBS_TRY(ebs_error_prefix(ebs_parse_count(operands[0], 1, INT32_MAX, &pid), "the PID: "));

    g_autoptr(ebs_output) output = NULL;
    EBS_TRY(ebs_output_new(pattern, &output));
    EBS_TRY(ebs_request_snapshot((pid_t)pid, output->file.fd));
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_output_publish(output, notices));
    ebs_say_notices(notices);
    return output->is_device ? NULL : say_what_next(output->path);
}

const ebs_command ebs_snapshot_command = {
    .name = "snapshot",
    .operands = "PID",
    .summary = "save what an 'ebs run --keep' holds now, as a result",
    .examples = "ebs snapshot 4242\n"
                "ebs snapshot 4242 -o stall.ebs\n",
    .run = take_snapshot,
};
