/* The display for a terminal: what is looked at, and what the keys do to it. */
#pragma once

#include "cli/top/figures.h"
#include "cli/top/link.h"
#include "cli/top/terminal.h"

/* Returns, with the terminal as it was, when the user quits or the link says to. What the user
 * should then be told goes to `notices`. */
void ebs_top_show(const ebs_top_settings *settings, ebs_top_link *link, ebs_terminal *terminal,
                  ebs_notices *notices);
