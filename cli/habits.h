/* What to type in ebs for an option that is perf's. */
#pragma once

/* `typed` is an option that a command does not know, and `help` is that command's help. Returns
 * ebs's spelling, or NULL if the command has no counterpart. */
char *ebs_habit_spelling(const char *typed, const char *help);
