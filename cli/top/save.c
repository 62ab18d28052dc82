#include "cli/top/save.h"

#include <errno.h>
#include <sys/sendfile.h>

#include "base/text.h"
#include "base/units.h"
#include "engine/run/output.h"

static void add_option(GString *command, const char *option, const char *value)
{
    g_autofree char *word = value ? ebs_text_shell_word(value) : NULL;
    if (word)
        g_string_append_printf(command, " %s %s", option, word);
}

static void add_filter(GString *command, const char *option, const char *chosen, char **given)
{
    add_option(command, option, chosen);
    for (; !chosen && given && *given; given++)
        add_option(command, option, *given);
}

static char *report_command(const ebs_top_settings *settings, const ebs_top_query *query,
                            const char *path)
{
    const ebs_reading_options *reading = settings->reading;
    g_autofree char *window = ebs_format_duration(settings->window_ns);
    GString *command = g_string_new(NULL);
    g_string_printf(command, "ebs report --from -%s", window);
    if (query->key && query->key->bit != EBS_BY_FUNCTION)
        add_option(command, "--by", query->key->name);
    if (query->key && settings->measures->len > 1)
        add_option(command, "--event", query->event);
    add_option(command, "--around", query->function);
    add_filter(command, "--thread", query->thread, reading->filter.threads);
    add_filter(command, "--pid", query->pid, reading->filter.pids);
    add_filter(command, "--cpu", query->cpu, reading->filter.cpus);
    add_filter(command, "--region", query->region, reading->filter.regions);
    if (reading->stack_filter)
        g_string_append_printf(command, " %s", ebs_stack_filter_describe(reading->stack_filter));
    g_autofree char *word = ebs_text_shell_word(path);
    g_string_append_printf(command, " %s%s", path[0] == '-' ? "./" : "", word);
    return g_string_free(command, FALSE);
}

ebs_error *ebs_top_save(const ebs_top_settings *settings, int snapshot, const ebs_top_query *query,
                        ebs_notices *notices)
{
    g_autoptr(ebs_output) output = NULL;
    EBS_TRY(ebs_output_new(settings->output, &output));
    off_t offset = 0;
    for (ssize_t sent; (sent = sendfile(output->file.fd, snapshot, &offset, G_MAXINT)) != 0;)
        if (sent < 0)
            return ebs_error_append(ebs_error_errno(errno, "cannot save the result"),
                                    "; make room, or name another place with -o");
    EBS_TRY(ebs_output_publish(output, notices));
    g_autofree char *command = report_command(settings, query, output->path);
    g_ptr_array_add(notices, g_strdup_printf("wrote %s; next: %s", output->path, command));
    return NULL;
}
