#include "pmu/uprobes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/strangers.h"
#include "pmu/counter.h"
#include "pmu/tracepoint.h"

#define DEFINITIONS "uprobe_events"
#define REMOVER_NAME "probe-remover"

enum {
    RETRY_US = 20000,
    MOST_RETRIES = 500,
};

struct ebs_uprobes {
    int definitions; /* holds a shared lock, as every ebs does while it has probes */
    char *system;
    pid_t remover;
    int socket; /* the remover waits for its end */
    unsigned count;
    GArray *holders; /* of int: an idle event on each probe */
};

/* Returns false if some are still in use. A probe with several sites has a line for each. */
static bool remove_definitions(int definitions, const char *system_prefix)
{
    g_autofree char *text = ebs_tracefs_read(DEFINITIONS);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    bool removed = true;
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, "p:") || !g_str_has_prefix(*line + 2, system_prefix))
            continue;
        g_autofree char *command =
            g_strdup_printf("-%.*s\n", (int)strcspn(*line + 1, " "), *line + 1);
        removed &= write(definitions, command, strlen(command)) >= 0 || errno != EBUSY;
    }
    return removed;
}

/* It has a session and a name of its own, so that what kills ebs seldom kills it. */
static void G_GNUC_NORETURN remove_at_end(const ebs_uprobes *uprobes, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    strncpy(program_invocation_name, REMOVER_NAME, strlen(program_invocation_name));
    prctl(PR_SET_NAME, REMOVER_NAME);
    close(uprobes->socket);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != socket && fd != uprobes->definitions)
            close(fd);
    for (char byte; read(socket, &byte, 1) > 0;)
        ;
    /* A killed ebs may still be closing its events. */
    for (int tries = 0;
         !remove_definitions(uprobes->definitions, uprobes->system) && tries < MOST_RETRIES;
         tries++)
        g_usleep(RETRY_US);
    _exit(0);
}

static ebs_error *refusal(int errnum)
{
    ebs_error *error = ebs_error_usage(
        "%s", errnum == ENOENT
                  ? "this kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS"
              : geteuid() != 0 ? "only root may set probes; run ebs with sudo"
                               : "probes are set through tracefs, which cannot be written or "
                                 "mounted here; give this container CAP_SYS_ADMIN");
    error->errnum = errnum;
    return error;
}

ebs_error *ebs_uprobes_check(void)
{
    ebs_autoclose int definitions = ebs_tracefs_open(DEFINITIONS, O_WRONLY | O_APPEND);
    return definitions < 0 ? refusal(errno) : NULL;
}

ebs_error *ebs_uprobes_new(ebs_uprobes **out)
{
    ebs_autoclose int definitions = ebs_tracefs_open(DEFINITIONS, O_WRONLY | O_APPEND);
    if (definitions < 0)
        return refusal(errno);
    if (flock(definitions, LOCK_EX | LOCK_NB) == 0)
        remove_definitions(definitions, EBS_UPROBE_SYSTEM);
    flock(definitions, LOCK_SH);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return ebs_error_errno(errno, "cannot start the process that removes the probes");
    ebs_uprobes *uprobes = g_new(ebs_uprobes, 1);
    *uprobes = (ebs_uprobes){
        .definitions = ebs_steal_fd(&definitions),
        .system = g_strdup_printf(EBS_UPROBE_SYSTEM "%08x%08x", g_random_int(), g_random_int()),
        .socket = ends[0],
        .holders = g_array_new(FALSE, FALSE, sizeof(int)),
    };
    uprobes->remover = fork();
    if (uprobes->remover == 0)
        remove_at_end(uprobes, ends[1]);
    int errnum = errno;
    close(ends[1]);
    if (uprobes->remover < 0) {
        ebs_uprobes_free(uprobes);
        return ebs_error_errno(errnum, "cannot start the process that removes the probes");
    }
    *out = uprobes;
    return NULL;
}

void ebs_uprobes_free(ebs_uprobes *uprobes)
{
    if (!uprobes)
        return;
    EBS_EACH(int, holder, uprobes->holders)
        close(*holder);
    shutdown(uprobes->socket, SHUT_RDWR);
    if (uprobes->remover > 0)
        waitpid(uprobes->remover, NULL, 0);
    close(uprobes->socket);
    close(uprobes->definitions);
    g_array_unref(uprobes->holders);
    g_free(uprobes->system);
    g_free(uprobes);
}

uint64_t ebs_uprobe_sample_fields(void)
{
    struct perf_event_attr attr = ebs_counter_dummy();
    attr.inherit = 1;
    attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    return ebs_counter_probe(&attr, 0, -1) ? 0 : attr.sample_type;
}

/* The last close of a probe's events is slow, and the holder keeps a trial's from being the last.
 * One on a whole CPU also has the kernel put the probe into every process. */
static ebs_error *hold(ebs_uprobes *uprobes, const char *name)
{
    g_autoptr(ebs_tracepoint) tracepoint = NULL;
    EBS_TRY(ebs_tracepoint_load(uprobes->system, name, &tracepoint));
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .config = ebs_tracepoint_id(tracepoint), .disabled = 1};
    int holder = ebs_uprobe_sample_fields() ? ebs_counter_open(&attr, uprobes->remover, -1, -1)
                                            : ebs_counter_open(&attr, -1, sched_getcpu(), -1);
    if (holder >= 0) /* the trial explains a refusal */
        g_array_append_val(uprobes->holders, holder);
    return NULL;
}

ebs_error *ebs_uprobes_add(ebs_uprobes *uprobes, int file, const GArray *sites, char **tracepoint)
{
    g_autofree char *name = g_strdup_printf("probe%u", uprobes->count++);
    g_autofree char *path = ebs_descriptor_path(file); /* the file's own may have spaces */
    EBS_EACH(ebs_uprobe_site, site, sites) {
        g_autofree char *command =
            g_strdup_printf("p:%s/%s %s:0x%" PRIx64 "(0x%" PRIx64 ")\n", uprobes->system, name,
                            path, site->offset, site->semaphore);
        if (write(uprobes->definitions, command, strlen(command)) < 0)
            return ebs_error_usage("the kernel refuses the probe (%s); tracefs's error_log may "
                                   "tell why",
                                   g_strerror(errno));
    }
    EBS_TRY(hold(uprobes, name));
    *tracepoint = g_strconcat(uprobes->system, ":", name, NULL);
    return NULL;
}
