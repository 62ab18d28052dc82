#include "cli/top/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/units.h"

#define FIRST_PICTURE_NS (300 * EBS_MS)

enum {
    PATIENCE_MS = 3000, /* with a display that does not answer */
};

typedef struct {
    enum {
        ASK,
        ALLOW_SUSPENSION,
        CLOSE
    } kind;
    int64_t rest_ns;
} request;

struct ebs_top_link {
    int display_end;

    /* The rest is the loop's. */
    int loop_end;
    ebs_run *run;
    int64_t interval_ns;
    bool has_screen;
    int64_t due_ns; /* of the snapshot that was asked for, or INT64_MAX */
    uint64_t taken;
    uint64_t passed_on; /* the number of the latest snapshot that the display was given */
    uint64_t lost;
    bool may_suspend;
    bool closed;
    ebs_error *error;
};

static void tell(const ebs_top_link *link, ebs_top_news news)
{
    if (send(link->loop_end, &news, sizeof news, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
        news.kind == EBS_TOP_SNAPSHOT)
        close(news.snapshot);
}

static void take_requests(ebs_top_link *link)
{
    for (request next; recv(link->loop_end, &next, sizeof next, MSG_DONTWAIT) == sizeof next;) {
        link->closed |= next.kind == CLOSE;
        link->may_suspend |= next.kind == ALLOW_SUSPENSION;
        if (next.kind != ASK)
            continue;
        int64_t earliest_ns = ebs_loop_now(ebs_run_loop(link->run)) + next.rest_ns;
        link->due_ns = (earliest_ns / link->interval_ns + 1) * link->interval_ns;
        if (link->has_screen && !link->taken)
            link->due_ns = MIN(link->due_ns, FIRST_PICTURE_NS);
    }
}

typedef struct {
    ebs_top_link *link;
    int fd;
    uint64_t number;
} pending_snapshot;

/* The last can overtake the one before it, which is then dropped. */
static void pass_snapshot_on(void *context, ebs_error *error)
{
    g_autofree pending_snapshot *pending = context;
    ebs_top_link *link = pending->link;
    if (!error && pending->number > link->passed_on) {
        link->passed_on = pending->number;
        tell(link, (ebs_top_news){EBS_TOP_SNAPSHOT, ebs_steal_fd(&pending->fd), link->lost});
    }
    ebs_close(&pending->fd);
    if (link->error)
        ebs_error_free(error);
    else
        link->error = error;
}

static void take_snapshot(ebs_top_link *link)
{
    link->due_ns = INT64_MAX;
    pending_snapshot *pending = g_new(pending_snapshot, 1);
    *pending = (pending_snapshot){link, memfd_create("snapshot", MFD_CLOEXEC), ++link->taken};
    if (pending->fd < 0)
        pass_snapshot_on(pending, ebs_error_errno(errno, "cannot make a snapshot"));
    else
        ebs_run_snapshot(link->run, pending->fd, pass_snapshot_on, pending);
}

static void take_last_snapshot(void *context, ebs_loop *loop G_GNUC_UNUSED)
{
    ebs_top_link *link = context;
    if (!link->closed && !link->error)
        take_snapshot(link);
}

static void step(void *context, ebs_loop *loop)
{
    ebs_top_link *link = context;
    if (ebs_loop_was_woken_by(loop, link->loop_end))
        take_requests(link);
    link->lost = ebs_run_status(link->run).lost;
    if (ebs_loop_now(loop) >= link->due_ns)
        take_snapshot(link);
    if (link->closed || link->error)
        ebs_loop_stop(loop, link->error ? EBS_STOP_ERROR : EBS_STOP_INTERRUPTED);
    ebs_loop_wake_on(loop, link->loop_end);
    ebs_loop_wake_at(loop, link->due_ns);
}

/* False if none comes in time. */
static bool await_request(ebs_top_link *link)
{
    int ready = poll(&(struct pollfd){.fd = link->loop_end, .events = POLLIN}, 1, PATIENCE_MS);
    take_requests(link);
    return ready != 0;
}

static void take_signal(void *context, int number)
{
    ebs_top_link *link = context;
    if (!link->has_screen)
        return;
    if (number == SIGWINCH || number == SIGCONT)
        tell(link, (ebs_top_news){.kind = number == SIGCONT ? EBS_TOP_CONTINUED : EBS_TOP_RESIZED});
    if (number == SIGQUIT)
        tell(link, (ebs_top_news){.kind = EBS_TOP_QUIT});
    if (number != SIGTSTP)
        return;
    link->may_suspend = false;
    tell(link, (ebs_top_news){.kind = EBS_TOP_SUSPENDING});
    while (!link->may_suspend && !link->closed && await_request(link))
        ;
}

ebs_error *ebs_top_link_new(ebs_run *run, int64_t interval_ns, bool has_screen, ebs_top_link **out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return ebs_error_errno(errno, "cannot start the display");
    ebs_top_link *link = *out = g_new(ebs_top_link, 1);
    *link = (ebs_top_link){ends[0], ends[1], run, interval_ns, has_screen, .due_ns = INT64_MAX};
    ebs_loop_add(ebs_run_loop(run), (ebs_loop_client){link, step, .take_signal = take_signal,
                                                      .end = take_last_snapshot});
    return NULL;
}

void ebs_top_link_free(ebs_top_link *link)
{
    if (!link)
        return;
    for (ebs_top_news news; recv(link->display_end, &news, sizeof news, MSG_DONTWAIT) > 0;)
        if (news.kind == EBS_TOP_SNAPSHOT)
            close(news.snapshot);
    close(link->display_end);
    close(link->loop_end);
    ebs_error_free(link->error);
    g_free(link);
}

/* Returns once the display has closed, or a signal has asked ebs to stop. */
static void serve_signals(ebs_top_link *link)
{
    g_autoptr(ebs_signals) signals = NULL;
    ebs_error_free(ebs_signals_new(&signals));
    while (signals && !link->closed) {
        poll((struct pollfd[]){{link->loop_end, POLLIN, 0}, {signals->fd, POLLIN, 0}}, 2, -1);
        take_requests(link);
        for (int number; (number = ebs_signals_next(signals));) {
            if (ebs_signal_interrupts(number))
                return;
            take_signal(link, number);
            if (number == SIGTSTP) {
                ebs_signals_suspend();
                take_signal(link, SIGCONT);
            }
        }
    }
}

bool ebs_top_link_finish(ebs_top_link *link, bool has_result)
{
    ebs_loop *loop = ebs_run_loop(link->run);
    bool interrupted = ebs_loop_was_interrupted(loop);
    bool stays = has_result && !link->error && !interrupted && ebs_loop_target_has_ended(loop);
    tell(link, (ebs_top_news){.kind = stays ? EBS_TOP_TARGET_ENDED : EBS_TOP_QUIT});
    if (!interrupted)
        serve_signals(link);
    tell(link, (ebs_top_news){.kind = EBS_TOP_QUIT});
    while (!link->closed && await_request(link))
        ;
    return link->closed;
}

ebs_error *ebs_top_link_take_error(ebs_top_link *link)
{
    return g_steal_pointer(&link->error);
}

int ebs_top_link_fd(const ebs_top_link *link)
{
    return link->display_end;
}

ebs_top_news ebs_top_link_receive(ebs_top_link *link)
{
    ebs_top_news news;
    ssize_t size = TEMP_FAILURE_RETRY(recv(link->display_end, &news, sizeof news, 0));
    return size == sizeof news ? news : (ebs_top_news){.kind = EBS_TOP_QUIT};
}

static void send_request(const ebs_top_link *link, request next)
{
    send(link->display_end, &next, sizeof next, MSG_NOSIGNAL);
}

void ebs_top_link_ask(ebs_top_link *link, int64_t rest_ns)
{
    send_request(link, (request){ASK, rest_ns});
}

void ebs_top_link_allow_suspension(ebs_top_link *link)
{
    send_request(link, (request){.kind = ALLOW_SUSPENSION});
}

void ebs_top_link_close(ebs_top_link *link)
{
    send_request(link, (request){.kind = CLOSE});
}
