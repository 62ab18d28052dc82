#include "cli/memory.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int exit_status;

static void G_GNUC_NORETURN give_up(void)
{
    static const char message[] =
        "ebs: out of memory; raise the limit (ulimit -v, or the job's), or ask for less: --from, "
        "--to and --pid narrow what is read\n";
    ssize_t written G_GNUC_UNUSED = write(STDERR_FILENO, message, strlen(message));
    _exit(exit_status);
}

/* A thread whose stack cannot be mapped fails with EAGAIN. */
static GLogWriterOutput on_log(GLogLevelFlags level, const GLogField *fields, gsize count,
                               void *unused G_GNUC_UNUSED)
{
    if (level & G_LOG_LEVEL_ERROR && (errno == ENOMEM || errno == EAGAIN))
        give_up();
    return g_log_writer_default(level, fields, count, NULL);
}

/* GLib aborts when even its message cannot be allocated, and some libraries use the null pointer.
 * Any other crash takes its course. */
static void on_crash(int number)
{
    if (errno == ENOMEM)
        give_up();
    raise(number);
}

void ebs_exit_when_out_of_memory(int status)
{
    exit_status = status;
    g_log_set_writer_func(on_log, NULL, NULL);
    static const int crashes[] = {SIGABRT, SIGSEGV, SIGTRAP};
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
        /* An application must still inherit a signal that is ignored. */
        struct sigaction action;
        if (sigaction(crashes[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(crashes[i],
                      &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND}, NULL);
    }
}
