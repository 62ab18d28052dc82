#include "engine/live/arena_finder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define EBS_ARENA_LAYOUT_ONLY
#include "base/cleanup.h"
#include "base/each.h"
#include "engine/procfs.h"
#include "include/ebs.h"
#include "pmu/ring.h"

#define ARENA_PATH "/memfd:" EBS_ARENA_NAME " (deleted)"
#define PATIENCE_NS EBS_SECOND

enum {
    MOST_CALLERS = 256
};

/* A program that has connected. */
typedef struct {
    int fd;
    pid_t pid;
    int64_t since_ns;
} caller;

struct ebs_arena_finder {
    ebs_notices *notices;
    int socket;
    GArray *callers;
    GHashTable *mappers; /* a set of PIDs, whose descriptors are to be looked through */
    GHashTable *served;  /* those that have handed an arena over, and not yet mapped their page */
};

static int listen_for_programs(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, EBS_ARENA_NAME "-%d",
                            getpid());
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    ebs_autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0
               ? ebs_steal_fd(&fd)
               : -1;
}

typedef struct {
    ino_t inode; /* 0 for any arena's */
    bool found;
} search;

static void check_mapping(void *context, const ebs_mapping_report *report)
{
    search *wanted = context;
    wanted->found |=
        g_str_equal(report->path, ARENA_PATH) && (!wanted->inode || report->inode == wanted->inode);
}

bool ebs_process_maps_arena(pid_t tid, ino_t inode)
{
    search wanted = {inode, false};
    ebs_proc_mappings(tid, check_mapping, &wanted);
    return wanted.found;
}

ebs_arena_finder *ebs_arena_finder_new(const ebs_target *target, ebs_notices *notices)
{
    ebs_arena_finder *finder = g_new(ebs_arena_finder, 1);
    *finder = (ebs_arena_finder){notices, target->application ? listen_for_programs() : -1,
                                 g_array_new(FALSE, FALSE, sizeof(caller)),
                                 g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    if (target->kind == EBS_TARGET_APPLICATION)
        return finder;
    g_autoptr(GArray) pids = ebs_target_processes(target);
    EBS_EACH(pid_t, pid, pids)
        ebs_arena_finder_note_process(finder, *pid);
    return finder;
}

void ebs_arena_finder_free(ebs_arena_finder *finder)
{
    ebs_close(&finder->socket);
    EBS_EACH(caller, each, finder->callers)
        ebs_close(&each->fd);
    g_array_unref(finder->callers);
    g_hash_table_unref(finder->mappers);
    g_hash_table_unref(finder->served);
    g_free(finder);
}

int ebs_arena_finder_fd(const ebs_arena_finder *finder)
{
    return finder->callers->len < MOST_CALLERS ? finder->socket : -1;
}

void ebs_arena_finder_note_mapping(ebs_arena_finder *finder, pid_t pid, const char *path)
{
    if (g_str_equal(path, ARENA_PATH))
        g_hash_table_add(finder->mappers, GINT_TO_POINTER(pid));
}

void ebs_arena_finder_note_process(ebs_arena_finder *finder, pid_t pid)
{
    if (ebs_process_maps_arena(pid, 0))
        g_hash_table_add(finder->mappers, GINT_TO_POINTER(pid));
}

/* The kernel makes a socket for accept even when nobody calls, which costs far more than asking. */
static bool has_caller(const ebs_arena_finder *finder)
{
    struct pollfd listening = {.fd = ebs_arena_finder_fd(finder), .events = POLLIN};
    return listening.fd >= 0 && poll(&listening, 1, 0) > 0;
}

static void accept_callers(ebs_arena_finder *finder)
{
    while (has_caller(finder)) {
        int fd = accept4(finder->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        /* Without descriptors, the socket would stay readable. Programs then use the other way. */
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            ebs_close(&finder->socket);
        if (fd < 0)
            return;
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        g_array_append_val(finder->callers, ((caller){fd, peer.pid, ebs_ring_now_ns()}));
    }
}

/* Returns false if nothing has come yet. There is room for one descriptor, so no other arrives. */
static bool receive(int link, int *fd)
{
    char byte;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    if (recvmsg(link, &message, MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return true;
}

typedef void (*find_visitor)(void *context, pid_t pid, int fd, bool handed_over);

static void look_through_descriptors(ebs_arena_finder *finder, pid_t pid, find_visitor found,
                                     void *context)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    bool any = false;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *link = g_build_filename(path, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        ebs_autoclose int fd =
            g_strcmp0(target, ARENA_PATH) == 0 ? open(link, O_PATH | O_CLOEXEC) : -1;
        if (fd >= 0)
            found(context, pid, fd, false);
        any |= fd >= 0;
    }
    if (!any)
        ebs_notice(finder->notices,
                   "a program's regions are left out: it ended at once, closed the descriptor of "
                   "ebs.h, or is not this user's to look into");
}

bool ebs_arena_finder_run(ebs_arena_finder *finder, bool (*is_followed)(void *context, pid_t pid),
                          find_visitor found, void *context)
{
    accept_callers(finder);
    for (guint i = finder->callers->len; i-- > 0;) {
        caller *each = &g_array_index(finder->callers, caller, i);
        ebs_autoclose int fd = -1;
        /* Its birth may be later than the rings have been read. */
        bool is_done = is_followed(context, each->pid) && receive(each->fd, &fd);
        if (fd >= 0) {
            found(context, each->pid, fd, true);
            g_hash_table_add(finder->served, GINT_TO_POINTER(each->pid));
        }
        if (is_done || ebs_ring_now_ns() - each->since_ns > PATIENCE_NS) {
            ebs_close(&each->fd);
            g_array_remove_index_fast(finder->callers, i);
        }
    }
    /* A program maps its page after it has handed the arena over. */
    EBS_EACH_VALUE(void, pid, finder->mappers)
        if (!g_hash_table_remove(finder->served, pid) && is_followed(context, GPOINTER_TO_INT(pid)))
            look_through_descriptors(finder, GPOINTER_TO_INT(pid), found, context);
    g_hash_table_remove_all(finder->mappers);
    return finder->callers->len;
}
