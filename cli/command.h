/* What every command shares: its description, its command line and its way of failing. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/notices.h"

enum {
    EBS_EXIT_FAILURE = 1,
    EBS_EXIT_USAGE = 2
};

typedef struct {
    const char *name;
    const char *operands; /* "[RESULT…]" */
    const char *summary;  /* one line, lower case, no full stop */
    const char *examples; /* commands, one to a line */
    /* It has one of these two, which adds its options to `context` and calls ebs_command_parse.
     * `main` is for a command with exit statuses of its own. */
    ebs_error *(*run)(GOptionContext *context, char **argv);
    int (*main)(GOptionContext *context, char **argv);
    int failure_status; /* when ebs itself fails, if that is not EBS_EXIT_FAILURE */
} ebs_command;

typedef struct {
    GStrv operands;    /* what is left before "--"; never NULL after parsing */
    GStrv application; /* what follows "--", or NULL */
} ebs_arguments;

void ebs_arguments_clear(ebs_arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_arguments, ebs_arguments_clear)

/* Text options should be G_OPTION_ARG_FILENAME, which passes bytes through in any locale.
 * Prints the help and exits for --help. Every word after "--" is an operand. */
ebs_error *ebs_command_parse(GOptionContext *context, char **argv, GStrv *operands);

/* The same for a command whose words after "--" are an application. */
ebs_error *ebs_command_parse_with_application(GOptionContext *context, char **argv,
                                              ebs_arguments *arguments);

/* Prints and frees `error`, and returns the exit status for it: 0 for NULL. */
int ebs_command_finish(ebs_error *error);

/* One line, made printable. */
void ebs_print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A line of ebs's own words on standard error, made printable. */
void ebs_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void ebs_say_notices(const ebs_notices *notices);
