#include "engine/run/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/strangers.h"

G_STATIC_ASSERT(EBS_MOST_EVENTS <= 64);

/* Opened for both reading and writing, so that it neither waits for the other side nor reports an
 * end when that side closes. */
static ebs_error *open_fifo(const char *path, int *fd, struct stat *status)
{
    if (!path)
        return NULL;
    ebs_autoclose int located = ebs_locate(path);
    if (located < 0 && ebs_is_strange_link(errno))
        return ebs_error_usage("--control: cannot open %s: %s; name the FIFO itself", path,
                               ebs_locate_strerror(errno));
    if (located < 0 || fstat(located, status) != 0 || !S_ISFIFO(status->st_mode))
        return ebs_error_usage("--control: %s is not a FIFO; make it with mkfifo first", path);
    *fd = ebs_reopen(located, O_RDWR | O_NONBLOCK);
    return *fd < 0
               ? ebs_error_usage("--control: cannot open %s: %s; it must be readable and writable",
                                 path, g_strerror(errno))
               : NULL;
}

static uint64_t bit_of(const ebs_plan *plan, const ebs_planned_event *planned)
{
    guint index = 0;
    g_ptr_array_find(plan->activity->events, planned->setting, &index);
    return UINT64_C(1) << index;
}

/* All of them for an empty name. */
static uint64_t events_called(const ebs_plan *plan, const char *name)
{
    uint64_t found = 0;
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (!*name || g_ascii_strcasecmp(name, planned->setting->name) == 0 ||
            g_ascii_strcasecmp(name, planned->event->name) == 0)
            found |= bit_of(plan, planned);
    return found;
}

ebs_error *ebs_control_open(ebs_control *control, const ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    *control = (ebs_control){-1, -1, plan, activity->paused ? 0 : events_called(plan, "")};
    struct stat commands = {0}, answers = {0};
    EBS_TRY(open_fifo(activity->control_fifo, &control->fd, &commands));
    EBS_TRY(open_fifo(activity->ack_fifo, &control->ack_fd, &answers));
    if (control->ack_fd >= 0 && commands.st_dev == answers.st_dev &&
        commands.st_ino == answers.st_ino)
        return ebs_error_usage("--control: ebs would read its own answers from %s; give CTL and "
                               "ACK a FIFO each",
                               activity->ack_fifo);
    return NULL;
}

void ebs_control_close(ebs_control *control)
{
    ebs_close(&control->fd);
    ebs_close(&control->ack_fd);
}

/* Events are on or off together: on while any is wanted. Returns whether the line is to be obeyed.
 */
static bool switch_events(ebs_control *control, bool on, const char *name)
{
    const ebs_plan *plan = control->plan;
    uint64_t named = events_called(plan, name);
    if (*name && !named) {
        ebs_notice(plan->notices, "--control named an event that is not sampled, and did nothing; "
                                  "write it as in --events, or leave it out");
        return false;
    }
    control->enabled = on ? control->enabled | named : control->enabled & ~named;
    if (named != events_called(plan, ""))
        ebs_notice(plan->notices, "--control named one of several events, but ebs samples all of "
                                  "them for as long as any is enabled");
    return on || !control->enabled;
}

/* Returns whether `line`, which is a line's first word, calls for a command. */
static bool interpret(ebs_control *control, const char *line, const char *argument,
                      ebs_control_command *command)
{
    *command = EBS_CONTROL_MARK;
    if (g_ascii_strcasecmp(line, "mark") == 0)
        return true;
    bool enables = g_ascii_strcasecmp(line, "enable") == 0;
    if (enables || g_ascii_strcasecmp(line, "disable") == 0) {
        *command = enables ? EBS_CONTROL_ENABLE : EBS_CONTROL_DISABLE;
        return switch_events(control, enables, argument);
    }
    *command = EBS_CONTROL_STOP;
    if (!*argument && g_ascii_strcasecmp(line, "stop") == 0)
        return true;
    if (g_ascii_strcasecmp(line, "ping") != 0)
        ebs_notice(control->plan->notices,
                   "--control got a line that it does not know, and did nothing; send enable, "
                   "disable, mark NAME, stop or ping");
    return false;
}

/* perf sends the string's NUL too, and a program that uses its fd: form may wait for that. */
static void acknowledge(const ebs_control *control)
{
    static const char answer[] = "ack\n";
    if (control->ack_fd < 0)
        return;
    bool with_nul = g_str_has_prefix(control->plan->activity->ack_fifo, EBS_DESCRIPTOR_FOLDER);
    if (write(control->ack_fd, answer, strlen(answer) + with_nul) < 0)
        ebs_notice(control->plan->notices,
                   "--control could not answer, since nothing reads the answers");
}

void ebs_control_serve(ebs_control *control, ebs_control_handler obey, void *context)
{
    char text[PIPE_BUF + 1];
    ssize_t size = control->fd < 0 ? 0 : read(control->fd, text, PIPE_BUF);
    if (size <= 0)
        return;
    text[size] = '\0';
    /* Programs written for perf often send the string's NUL too, or no newline. */
    for (char *line = text, *end; line < text + size; line = end + 1) {
        end = line + strcspn(line, "\n");
        *end = '\0';
        if (!*g_strstrip(line))
            continue;
        char *argument = line + strcspn(line, " \t");
        if (*argument)
            *argument++ = '\0';
        ebs_control_command command;
        if (interpret(control, line, g_strchug(argument), &command))
            obey(context, command, argument);
        acknowledge(control);
    }
}
