/* The terminal, while the screen has it.
 *
 * What ebs or a launched application would write to it goes to a log in memory, whose end is
 * printed afterwards. An idle child, `screen-restorer`, puts the terminal back and prints that log
 * if ebs dies without doing so itself, as after a crash or `kill -9`. */
#pragma once

#include <stdbool.h>

#include "base/notices.h"

typedef struct ebs_terminal ebs_terminal;

/* NULL if standard output is not a terminal with a keyboard and a movable cursor. Forks, so call it
 * before there are threads. With `discards`, there is no log, for an application that outlives ebs.
 */
ebs_terminal *ebs_terminal_new(bool discards, ebs_notices *notices);

/* Gives ebs its standard error back. */
void ebs_terminal_give_back(const ebs_terminal *terminal);

/* Does that too, and prints the log there. */
void ebs_terminal_free(ebs_terminal *terminal);

/* The rest is for the thread that draws. */

int ebs_terminal_keyboard(const ebs_terminal *terminal);

/* Starts or resumes ncurses, at the terminal's present size. False while ebs is in the background.
 */
bool ebs_terminal_enter(ebs_terminal *terminal);
void ebs_terminal_leave(ebs_terminal *terminal);

/* Frees all of the log but its end. */
void ebs_terminal_trim_log(const ebs_terminal *terminal);
