#include "cli/command.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/habits.h"

void ebs_arguments_clear(ebs_arguments *arguments)
{
    g_strfreev(arguments->operands);
    g_strfreev(arguments->application);
}

/* GOption does not list its options, but its help does. */
static char *nearest_option(const char *help, const char *typed)
{
    g_auto(GStrv) words = g_strsplit_set(help, " =,;.\n", -1);
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, "--") && (*word)[2])
            g_ptr_array_add(options, *word + 2);
    g_ptr_array_add(options, NULL);
    typed += strspn(typed, "-");
    g_autofree char *name = g_strndup(typed, strcspn(typed, "="));
    return g_strdup(ebs_text_nearest(name, (const char *const *)options->pdata));
}

static ebs_error *option_error(GOptionContext *context, const GError *failure)
{
    if (failure->code == G_OPTION_ERROR_UNKNOWN_OPTION && strchr(failure->message, '-')) {
        const char *typed = strchr(failure->message, '-');
        g_autofree char *help = g_option_context_get_help(context, FALSE, NULL);
        g_autofree char *spelling = ebs_habit_spelling(typed, help);
        if (spelling)
            return ebs_error_usage("unknown option %s; %s", typed, spelling);
        g_autofree char *nearest = nearest_option(help, typed);
        if (nearest)
            return ebs_error_usage("unknown option %s; did you mean --%s?", typed, nearest);
        return ebs_error_usage("unknown option %s; see '%s --help'", typed, g_get_prgname());
    }
    return ebs_error_usage("%s; see '%s --help'", failure->message, g_get_prgname());
}

ebs_error *ebs_command_parse_with_application(GOptionContext *context, char **argv,
                                              ebs_arguments *arguments)
{
    g_autoptr(GStrvBuilder) own = g_strv_builder_new();
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        g_strv_builder_add(own, *argv);
    if (*argv && argv[1])
        arguments->application = g_strdupv(argv + 1);

    g_auto(GStrv) words = g_strv_builder_end(own);
    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse_strv(context, &words, &failure))
        return option_error(context, failure);
    arguments->operands = g_strdupv(words + 1);
    return NULL;
}

ebs_error *ebs_command_parse(GOptionContext *context, char **argv, GStrv *operands)
{
    g_auto(ebs_arguments) arguments = {0};
    EBS_TRY(ebs_command_parse_with_application(context, argv, &arguments));
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    ebs_strv_add_all(all, arguments.operands);
    if (arguments.application)
        ebs_strv_add_all(all, arguments.application);
    *operands = g_strv_builder_end(all);
    return NULL;
}

void ebs_print_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = ebs_text_printable(text);
    fprintf(out, "%s\n", g_strchomp(printable));
}

static void say_line(const char *speaker, const char *text)
{
    fflush(stdout);
    ebs_print_line(stderr, "%s: %s", speaker, text);
}

int ebs_command_finish(ebs_error *error)
{
    if (!error)
        return 0;
    say_line(error->position ? error->position : "ebs", error->message);
    int status = error->kind == EBS_ERROR_USAGE ? EBS_EXIT_USAGE : EBS_EXIT_FAILURE;
    ebs_error_free(error);
    return status;
}

void ebs_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    say_line("ebs", text);
}

void ebs_say_notices(const ebs_notices *notices)
{
    for (guint i = 0; i < notices->len; i++)
        say_line("ebs: notice", notices->pdata[i]);
}
