#include "engine/run/application.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/strangers.h"
#include "base/units.h"
#include "engine/procfs.h"
#include "engine/run/witness.h"

#define KILL_PATIENCE_NS (5 * EBS_SECOND)
enum {
    POLL_US = 10000
};

struct ebs_application {
    const ebs_activity *activity;
    pid_t pid;
    int gate; /* -1 once released */
    ebs_witness witness;
    GArray *bystanders; /* ebs's descendants that are not the application's */
    GArray *inherited;  /* of int: the descriptors that it gets, but for standard error */
    bool ended;
    bool terminated;
    int wait_status;
    struct rusage usage;
};

typedef struct {
    int errnum;
    int in_directory;
} launch_failure;

static void G_GNUC_NORETURN become_application(const ebs_activity *activity,
                                               const ebs_signals *signals, int output_fd, int gate)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(0);
    ebs_signals_restore(signals);
    if (output_fd >= 0)
        dup2(output_fd, STDOUT_FILENO);
    bool in_directory = activity->directory && chdir(activity->directory) != 0;
    if (!in_directory) {
        if (activity->directory)
            setenv("PWD", g_get_current_dir(), 1);
        for (char **entry = activity->environment; entry && *entry; entry++)
            putenv(*entry);
        execvp(activity->command[0], activity->command);
    }
    launch_failure failure = {errno, in_directory};
    send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(1);
}

/* All that ebs opens for itself is closed on exec. */
static GArray *list_inherited(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GDir) folder = g_dir_open(EBS_DESCRIPTOR_FOLDER, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            g_array_append_val(fds, fd);
    }
    return fds;
}

ebs_error *ebs_application_new(const ebs_activity *activity, const ebs_signals *signals,
                               int output_fd, ebs_application **out)
{
    g_autoptr(GArray) bystanders = NULL;
    if (activity->terminate) {
        /* Orphans come to ebs instead of init, so that they can still be found. */
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        bystanders = ebs_proc_family(&(pid_t){getpid()}, 1);
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return ebs_error_errno(errno, "cannot start the application");
    ebs_autoclose int gate = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(gate);
        become_application(activity, signals, output_fd, ends[1]);
    }
    int errnum = errno;
    close(ends[1]);
    if (pid < 0)
        return ebs_error_errno(errnum, "cannot start the application");

    ebs_application *application = *out = g_new0(ebs_application, 1);
    application->activity = activity;
    application->pid = pid;
    application->gate = ebs_steal_fd(&gate);
    application->inherited = list_inherited();
    application->witness = ebs_witness_start(application->inherited);
    application->bystanders = g_steal_pointer(&bystanders);
    if (application->bystanders)
        g_array_append_val(application->bystanders, application->witness.pid);
    return NULL;
}

void ebs_application_free(ebs_application *application)
{
    if (!application)
        return;
    ebs_witness_stop(&application->witness);
    if (application->gate >= 0) {
        close(application->gate);
        waitpid(application->pid, NULL, 0);
    }
    g_clear_pointer(&application->bystanders, g_array_unref);
    g_array_unref(application->inherited);
    g_free(application);
}

pid_t ebs_application_pid(const ebs_application *application)
{
    return application->pid;
}

void ebs_application_leave_streams(const ebs_application *application)
{
    /* The numbers stay taken, so that nothing meant for a stream can land in a file of ebs's. */
    ebs_autoclose int stand_in = open("/", O_PATH | O_CLOEXEC);
    EBS_EACH(int, fd, application->inherited)
        dup3(stand_in, *fd, O_CLOEXEC);
}

ebs_error *ebs_application_release(ebs_application *application)
{
    ebs_autoclose int gate = ebs_steal_fd(&application->gate);
    launch_failure failure;
    if (send(gate, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(gate, &failure, sizeof failure)) != sizeof failure)
        return NULL;
    waitpid(application->pid, NULL, 0);
    application->ended = true;

    const char *command = application->activity->command[0];
    if (failure.in_directory)
        return ebs_error_new(EBS_ERROR_CANNOT_EXECUTE, "cannot run %s in %s: %s", command,
                             application->activity->directory, g_strerror(failure.errnum));
    if (failure.errnum != ENOENT)
        return ebs_error_new(EBS_ERROR_CANNOT_EXECUTE,
                             "cannot run %s: %s; check that it is an executable file", command,
                             g_strerror(failure.errnum));
    if (!strchr(command, '/') && g_file_test(command, G_FILE_TEST_IS_REGULAR))
        return ebs_error_new(EBS_ERROR_NO_COMMAND,
                             "cannot run %s: it is not on PATH; did you mean ./%s?", command,
                             command);
    return ebs_error_new(EBS_ERROR_NO_COMMAND,
                         "cannot run %s: not found; check its name, PATH and its interpreter",
                         command);
}

bool ebs_application_is_running(ebs_application *application)
{
    if (application->gate >= 0)
        return false;
    /* As a subreaper, ebs must collect the orphans too. */
    pid_t whom = application->activity->terminate ? -1 : application->pid;
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(whom, &status, WNOHANG, &usage)) > 0;) {
        if (pid == application->witness.pid)
            application->witness.pid = 0;
        if (pid == application->pid && !application->ended) {
            application->ended = true;
            application->wait_status = status;
            application->usage = usage;
        }
    }
    return !application->ended;
}

void ebs_application_signal(ebs_application *application, int number)
{
    if (!ebs_application_is_running(application) || number == SIGCHLD)
        return;
    bool has_it =
        ebs_witness_saw(&application->witness, number) && getpgid(application->pid) == getpgrp();
    /* A SIGCONT discards the witness's SIGTSTP, and the reverse. To send the earlier of the two
     * after the application has had both would undo the later. */
    if (!has_it && !ebs_signal_is_outdated(number))
        kill(application->pid, number);
}

bool ebs_application_is_stopped(const ebs_application *application)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)application->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid;
}

int ebs_application_fatal_signal(const ebs_application *application)
{
    int status = application->wait_status;
    return !application->terminated && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

int ebs_application_status(const ebs_application *application)
{
    int status = application->wait_status;
    if (!application->ended || application->terminated)
        return 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const struct rusage *ebs_application_usage(const ebs_application *application)
{
    return application->ended ? &application->usage : NULL;
}

/* Sends `number` (0 for nothing) to all that is left of the application; false if nothing is. */
static bool signal_family(ebs_application *application, int number)
{
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) family = ebs_proc_family(&(pid_t){getpid()}, 1);
    EBS_EACH(pid_t, pid, family)
        g_hash_table_add(members, GINT_TO_POINTER(*pid));
    EBS_EACH(pid_t, pid, application->bystanders)
        g_hash_table_remove(members, GINT_TO_POINTER(*pid));
    if (ebs_application_is_running(application))
        g_hash_table_add(members, GINT_TO_POINTER(application->pid));
    EBS_EACH_VALUE(void, pid, members) {
        kill(GPOINTER_TO_INT(pid), number);
        if (number == SIGTERM)
            kill(GPOINTER_TO_INT(pid), SIGCONT);
    }
    return g_hash_table_size(members) > 0;
}

static void repeat_while_any_is_left(ebs_application *application, int number, int64_t ns)
{
    int64_t deadline = ebs_clock_ns(CLOCK_MONOTONIC) + ns;
    while (signal_family(application, number) && ebs_clock_ns(CLOCK_MONOTONIC) < deadline)
        g_usleep(POLL_US);
}

void ebs_application_terminate(ebs_application *application)
{
    application->terminated = ebs_application_is_running(application);
    if (!signal_family(application, SIGTERM))
        return;
    repeat_while_any_is_left(application, 0, application->activity->kill_after_ns);
    repeat_while_any_is_left(application, SIGKILL, KILL_PATIENCE_NS);
}
