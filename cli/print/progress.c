#include "cli/print/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/print/aligned.h"

/* Not from the background, nor while a full-screen program has the terminal. */
static bool may_draw(void)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return tcgetattr(STDERR_FILENO, &modes) == 0 && modes.c_lflag & ICANON &&
           (foreground <= 0 || foreground == getpgrp());
}

static void draw(int column, const char *text)
{
    fprintf(stderr, "\0337\033[%dG%s\033[K\0338", column, text);
}

static void show(ebs_progress_line *line, const ebs_collector_status *progress, int64_t elapsed_ns)
{
    if (!may_draw())
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, " ebs: %.0f", ebs_seconds(elapsed_ns));
    if (line->plan->duration_ns)
        g_string_append_printf(text, " of %g", ebs_seconds(line->plan->duration_ns));
    g_string_append_printf(text, " s, %" PRIu64 " samples, %" PRIu64 " KiB", progress->samples,
                           (progress->size + EBS_KIB - 1) / EBS_KIB);
    if (progress->lost)
        g_string_append_printf(text, ", %" PRIu64 " lost", progress->lost);
    if (!progress->sampling)
        g_string_append(text, elapsed_ns < line->plan->activity->delay_ns ? ", in the delay"
                                                                          : ", paused");

    int column = ebs_terminal_width(STDERR_FILENO) - (int)text->len;
    if (column < 1)
        return;
    line->column = line->column ? MIN(line->column, column) : column;
    draw(line->column, text->str);
}

void ebs_progress_step(void *context, ebs_loop *loop)
{
    ebs_progress_line *line = context;
    int64_t now_ns = ebs_loop_now(loop);
    if (line->next_ns && now_ns >= line->next_ns) {
        ebs_collector_status status = ebs_run_status(line->run);
        show(line, &status, now_ns);
    }
    line->next_ns = (now_ns / EBS_SECOND + 1) * EBS_SECOND;
    ebs_loop_wake_at(loop, line->next_ns);
}

void ebs_progress_erase(const ebs_progress_line *line)
{
    if (line->column && may_draw())
        draw(line->column, "");
}
