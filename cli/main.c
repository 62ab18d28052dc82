#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/new_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/memory.h"

#define COMMAND_ADDRESS(name) &ebs_##name##_command,
#define COMMAND_NAME(name) #name,
static const ebs_command *const commands[] = {EBS_COMMANDS(COMMAND_ADDRESS) NULL};
static const char *const command_names[] = {EBS_COMMANDS(COMMAND_NAME) NULL};

static void print_overview(FILE *out)
{
    fputs("ebs samples hardware and software events, and traces context switches.\n\n"
          "Usage:\n  ebs COMMAND [OPTION...]\n\nCommands:\n",
          out);
    for (const ebs_command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n  ebs run -- gzip -k big.txt\n  ebs --cpus 0-1 --events cycles\n  ebs "
          "report\n\n"
          "'ebs COMMAND --help' gives a command's options; 'ebs --version' the version.\n",
          out);
}

static const ebs_command *find_command(const char *name)
{
    const ebs_command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static int check_output(int status)
{
    int failure = ebs_command_finish(ebs_stream_check(stdout, "the output"));
    return status ? status : failure;
}

/* GOption's help has a Unicode ellipsis, which the C locale would show as a question mark. */
static void print_help(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "…", "...", 0);
    fputs(plain->str, stdout);
    if (check_output(0))
        exit(EXIT_FAILURE);
}

/* `argv[0]` is skipped, as a program's name is. */
static int run_command(const char *name, char **argv)
{
    const ebs_command *command = find_command(name);
    if (!command) {
        const char *const habits[] = {"record", "profile", "collect", NULL};
        if (g_strv_contains(habits, name))
            return ebs_command_finish(ebs_error_usage(
                "unknown command '%s'; did you mean run? For example: ebs run -- ./app", name));
        g_autofree char *hint = ebs_text_suggest(name, command_names);
        return ebs_command_finish(ebs_error_usage(
            "unknown command '%s' (to profile a program: ebs run -- %s); %s", name, name, hint));
    }
    ebs_exit_when_out_of_memory(command->failure_status ?: EBS_EXIT_FAILURE);
    g_autofree char *program = g_strconcat("ebs ", name, NULL);
    g_set_prgname(program);
    g_set_print_handler(print_help);
    g_auto(GStrv) lines = g_strsplit(command->examples, "\n", -1);
    g_autofree char *indented = g_strjoinv("\n  ", lines);
    g_autofree char *examples = g_strdup_printf("Examples:\n  %s\n", g_strchomp(indented));
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples);
    return command->run ? ebs_command_finish(command->run(context, argv))
                        : command->main(context, argv);
}

static int dispatch(char **argv)
{
    const char *first = argv[1];
    if (!first) {
        print_overview(stderr);
        return EBS_EXIT_USAGE;
    }
    if (g_str_equal(first, "help") && argv[2])
        return run_command(argv[2], (char *[]){argv[0], "--help", NULL});
    if (g_str_equal(first, "help") || g_str_equal(first, "--help") || g_str_equal(first, "-h")) {
        print_overview(stdout);
        return 0;
    }
    if (g_str_equal(first, "--version")) {
        puts("ebs " EBS_VERSION);
        return 0;
    }
    return first[0] == '-' ? run_command("run", argv) : run_command(first, argv + 1);
}

/* A result that took a closed stream's number would get the summary written into it. These
 * stand-ins fail every write, and an application finds the streams closed again. */
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    reserve_closed_streams();
    /* Only the character set: numbers and messages are the same in every locale. */
    setlocale(LC_CTYPE, "");
    return check_output(dispatch(argv));
}
