#include "engine/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* Opened for both reading and writing, so that it neither waits for the other side nor reports an
 * end when that side closes. */
static ebs_error *open_fifo(const char *path, int *fd)
{
    struct stat status;
    if (!path)
        return NULL;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return ebs_error_usage("--control: %s is not a FIFO; make it with mkfifo first", path);
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0
               ? ebs_error_usage("--control: cannot open %s: %s; it must be readable and writable",
                                 path, g_strerror(errno))
               : NULL;
}

ebs_error *ebs_control_open(ebs_control *control, const char *path, const char *ack_path)
{
    *control = (ebs_control){-1, -1};
    EBS_TRY(open_fifo(path, &control->fd));
    return open_fifo(ack_path, &control->ack_fd);
}

void ebs_control_close(ebs_control *control)
{
    ebs_close(&control->fd);
    ebs_close(&control->ack_fd);
}

void ebs_control_serve(const ebs_control *control,
                       void (*obey)(void *context, ebs_control_command command), void *context,
                       ebs_notices *notices)
{
    static const char *const words[] = {[EBS_CONTROL_ENABLE] = "enable",
                                        [EBS_CONTROL_DISABLE] = "disable",
                                        [EBS_CONTROL_STOP] = "stop"};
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
        size_t command = 0;
        while (command < G_N_ELEMENTS(words) && g_ascii_strcasecmp(line, words[command]) != 0)
            command++;
        if (command < G_N_ELEMENTS(words) && obey)
            obey(context, (ebs_control_command)command);
        else if (command == G_N_ELEMENTS(words) && !g_str_equal(line, "ping"))
            ebs_notice(notices, "--control got a line that it does not know, and did nothing; send "
                                "enable, disable, stop or ping");
        if (control->ack_fd >= 0 && write(control->ack_fd, "ack\n", 4) != 4)
            ebs_notice(notices, "--control could not answer, since nothing reads the answers");
    }
}
