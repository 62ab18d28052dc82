#include "engine/flight/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/new_file.h"
#include "base/strangers.h"
#include "base/units.h"
#include "engine/procfs.h"

/* A random number follows, so that nobody can take the name first, and so that containers which
 * share a network can have the same PID. */
#define NAME_FORMAT "ebs-snapshot-%d-"
#define NOT_OWNER "owner"
#define COPY_BYTES (256 * EBS_KIB)

enum {
    BACKLOG = 16,
    SEND_PATIENCE_S = 10,
    RECEIVE_PATIENCE_S = 60
};

static socklen_t make_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    g_strlcpy(address->sun_path + 1, name, sizeof address->sun_path - 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

static void set_patience(int fd, int direction, int seconds)
{
    struct timeval patience = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, direction, &patience, sizeof patience);
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

int ebs_requests_listen(int *listener)
{
    g_autofree char *name = g_strdup_printf(NAME_FORMAT "%08x", getpid(), g_random_int());
    struct sockaddr_un address;
    socklen_t size = make_address(name, &address);
    ebs_autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, BACKLOG) != 0)
        return errno;
    *listener = ebs_steal_fd(&fd);
    return 0;
}

void ebs_request_refuse(int connection, const char *reason)
{
    g_autofree char *line = g_strdup_printf("no %s\n", reason);
    send(connection, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

int ebs_requests_accept(int listener)
{
    /* Only so many at a time, or a stranger could keep ebs from its rings. */
    for (int i = 0; i < BACKLOG; i++) {
        ebs_autoclose int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            break;
        uid_t asker = peer_of(connection).uid;
        if (asker == 0 || asker == geteuid() || asker == ebs_sudo_caller().uid)
            return ebs_steal_fd(&connection);
        ebs_request_refuse(connection, NOT_OWNER);
    }
    return -1;
}

void ebs_request_answer(int connection, const ebs_excerpt *excerpt)
{
    set_patience(connection, SO_SNDTIMEO, SEND_PATIENCE_S);
    g_autofree char *line = g_strdup_printf("ok %" PRIu64 "\n", ebs_excerpt_size(excerpt));
    if (ebs_write_rest(connection, line, strlen(line), &(size_t){0}) == 0)
        ebs_excerpt_write(excerpt, connection);
}

/* The names of abstract sockets belong to a network namespace. */
static ebs_error *join_network_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", pid);
    ebs_autoclose int theirs = open(path, O_RDONLY | O_CLOEXEC);
    struct stat own, other;
    if (theirs < 0 || fstat(theirs, &other) != 0 || stat("/proc/self/ns/net", &own) != 0 ||
        own.st_ino == other.st_ino || setns(theirs, CLONE_NEWNET) == 0)
        return NULL;
    return ebs_error_usage("process %d is in another network namespace; ask from inside its "
                           "container, or as root",
                           pid);
}

static ebs_error *not_owner(pid_t pid)
{
    return ebs_error_usage("only the user who started ebs %d, or root, can ask it for a snapshot; "
                           "ask as that user, or with sudo",
                           pid);
}

static ebs_error *not_keeping(pid_t pid)
{
    ebs_task_status status = {0};
    if (!ebs_proc_status(pid, &status) || ebs_proc_has_ended(pid))
        return ebs_error_usage("there is no process %d; 'pgrep -a ebs' lists each ebs that runs. "
                               "What an ebs kept is in its folder, even after it has ended",
                               pid);
    return ebs_error_usage("process %d (%s) is not an ebs that is recording with --keep; give the "
                           "PID of 'ebs run --keep T' itself, which 'pgrep -a ebs' lists",
                           pid, status.name);
}

static ebs_error *connect_to(pid_t pid, int *connection)
{
    g_autofree char *table = g_strdup_printf("/proc/%d/net/unix", pid), *sockets = NULL;
    g_autofree char *start = g_strdup_printf(" @" NAME_FORMAT, ebs_proc_innermost_tid(pid) ?: pid);
    if (!g_file_get_contents(table, &sockets, NULL, NULL) || !strstr(sockets, start))
        return not_keeping(pid);
    EBS_TRY(join_network_of(pid));
    for (const char *found = sockets; (found = strstr(found, start)); found++) {
        g_autofree char *name =
            g_strndup(found + strlen(" @"), strcspn(found, "\n") - strlen(" @"));
        struct sockaddr_un address;
        socklen_t size = make_address(name, &address);
        ebs_autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        set_patience(fd, SO_SNDTIMEO, SEND_PATIENCE_S);
        if (connect(fd, (struct sockaddr *)&address, size) == 0 && peer_of(fd).pid == pid) {
            *connection = ebs_steal_fd(&fd);
            return NULL;
        }
    }
    return not_keeping(pid);
}

static ebs_error *broke_off(pid_t pid, FILE *stream)
{
    return ferror(stream) && errno == EAGAIN
               ? ebs_error_failed("ebs %d gave no answer for %d s; it may be stopped. Its folder "
                                  "can be read without it",
                                  pid, RECEIVE_PATIENCE_S)
               : ebs_error_failed("ebs %d ended or broke off before the snapshot was whole; ask "
                                  "again, or read its folder",
                                  pid);
}

ebs_error *ebs_request_snapshot(pid_t pid, int fd)
{
    int connection = -1;
    EBS_TRY(connect_to(pid, &connection));
    set_patience(connection, SO_RCVTIMEO, RECEIVE_PATIENCE_S);
    g_autoptr(FILE) stream = fdopen(connection, "r");
    char line[512];
    if (!fgets(line, sizeof line, stream))
        return broke_off(pid, stream);
    if (g_str_equal(g_strchomp(line), "no " NOT_OWNER))
        return not_owner(pid);
    if (!g_str_has_prefix(line, "ok "))
        return ebs_error_failed("ebs %d has no snapshot to give: %s", pid,
                                line + MIN(strlen(line), strlen("no ")));
    g_autofree char *buffer = g_malloc(COPY_BYTES);
    for (uint64_t left = g_ascii_strtoull(line + strlen("ok "), NULL, 10); left;) {
        size_t size = MIN(left, COPY_BYTES);
        if (fread(buffer, 1, size, stream) != size)
            return broke_off(pid, stream);
        int errnum = ebs_write_rest(fd, buffer, size, &(size_t){0});
        if (errnum)
            return ebs_error_append(ebs_error_errno(errnum, "cannot write the snapshot"),
                                    "; name another place with -o FILE");
        left -= size;
    }
    return NULL;
}
