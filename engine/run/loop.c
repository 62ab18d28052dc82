#include "engine/run/loop.h"

#include <poll.h>

#include "base/each.h"
#include "engine/run/control.h"
#include "pmu/ring.h"

#define EXIT_POLL_NS (50 * EBS_MS)
#define NOTABLE_LATENESS_NS (500 * EBS_MS)
#define NEVER INT64_MAX

struct ebs_loop {
    const ebs_plan *plan;
    const ebs_signals *signals;
    ebs_control control;
    ebs_application *application;
    ebs_target target;
    GArray *clients; /* of ebs_loop_client */

    int64_t epoch_ns;
    bool delayed;
    bool paused;
    bool enabled;       /* as the clients were last told */
    bool asked_to_stop; /* by a signal or by --control */
    bool interrupted;   /* by a signal */
    bool still_running; /* the application was, and no signal has come since */
    bool suspending;    /* SIGTSTP has come, and the application has not stopped yet */
    ebs_stop_reason stop_reason;

    int64_t wake_ns;
    GArray *awaited; /* of struct pollfd, for the next sleep */
    GArray *polled;  /* the same, of the last one */
};

ebs_error *ebs_loop_new(const ebs_plan *plan, const ebs_signals *signals, int output_fd,
                        ebs_loop **out)
{
    const ebs_activity *activity = plan->activity;
    g_autoptr(ebs_loop) loop = g_new(ebs_loop, 1);
    *loop = (ebs_loop){.plan = plan,
                       .signals = signals,
                       .clients = g_array_new(FALSE, FALSE, sizeof(ebs_loop_client)),
                       .delayed = activity->delay_ns > 0,
                       .paused = activity->paused,
                       .enabled = !activity->delay_ns && !activity->paused,
                       .wake_ns = NEVER,
                       .awaited = g_array_new(FALSE, FALSE, sizeof(struct pollfd)),
                       .polled = g_array_new(FALSE, FALSE, sizeof(struct pollfd))};
    EBS_TRY(ebs_control_open(&loop->control, plan));
    if (activity->command)
        EBS_TRY(ebs_application_new(activity, signals, output_fd, &loop->application));
    ebs_target_init(&loop->target, plan,
                    loop->application ? ebs_application_pid(loop->application) : 0);
    *out = g_steal_pointer(&loop);
    return NULL;
}

void ebs_loop_free(ebs_loop *loop)
{
    if (!loop)
        return;
    ebs_target_clear(&loop->target);
    ebs_application_free(loop->application);
    ebs_control_close(&loop->control);
    g_array_unref(loop->clients);
    g_array_unref(loop->awaited);
    g_array_unref(loop->polled);
    g_free(loop);
}

const ebs_target *ebs_loop_target(const ebs_loop *loop)
{
    return &loop->target;
}

ebs_application *ebs_loop_application(const ebs_loop *loop)
{
    return loop->application;
}

bool ebs_loop_is_enabled(const ebs_loop *loop)
{
    return loop->enabled;
}

bool ebs_loop_was_interrupted(const ebs_loop *loop)
{
    return loop->interrupted;
}

void ebs_loop_add(ebs_loop *loop, ebs_loop_client client)
{
    g_array_append_val(loop->clients, client);
}

ebs_error *ebs_loop_start(ebs_loop *loop, int64_t epoch_ns)
{
    loop->epoch_ns = epoch_ns;
    return loop->application ? ebs_application_release(loop->application) : NULL;
}

int64_t ebs_loop_now(const ebs_loop *loop)
{
    return ebs_ring_now_ns() - loop->epoch_ns;
}

void ebs_loop_wake_at(ebs_loop *loop, int64_t time_ns)
{
    loop->wake_ns = MIN(loop->wake_ns, time_ns);
}

void ebs_loop_wake_on(ebs_loop *loop, int readable_fd)
{
    g_array_append_val(loop->awaited, ((struct pollfd){readable_fd, POLLIN, 0}));
}

bool ebs_loop_was_woken_by(const ebs_loop *loop, int fd)
{
    EBS_EACH(struct pollfd, polled, loop->polled)
        if (polled->fd == fd && polled->revents)
            return true;
    return false;
}

void ebs_loop_stop(ebs_loop *loop, ebs_stop_reason reason)
{
    if (!loop->stop_reason)
        loop->stop_reason = reason;
}

static bool application_runs(const ebs_loop *loop)
{
    return loop->application && ebs_application_is_running(loop->application);
}

bool ebs_loop_target_has_ended(ebs_loop *loop)
{
    int exit_fd;
    return (loop->application || loop->target.attached->len) && !application_runs(loop) &&
           !ebs_target_is_attached(&loop->target, &exit_fd);
}

/* The kernel keeps neither the delay nor the duration, so they slip while ebs does not run. */
static void mention_lateness(const ebs_loop *loop, int64_t due_ns, const char *what)
{
    int64_t late_ns = ebs_loop_now(loop) - due_ns;
    if (late_ns > NOTABLE_LATENESS_NS)
        ebs_notice(loop->plan->notices,
                   "the %s ended %.1f s late, since ebs itself was stopped or had no CPU", what,
                   ebs_seconds(late_ns));
}

static void update_clients(ebs_loop *loop)
{
    bool enabled = !loop->paused && !loop->delayed && !loop->asked_to_stop;
    if (enabled == loop->enabled)
        return;
    loop->enabled = enabled;
    EBS_EACH(ebs_loop_client, client, loop->clients)
        if (client->set_enabled)
            client->set_enabled(client->context, enabled);
}

static void switch_over(ebs_loop *loop, ebs_control_command command)
{
    loop->paused = command != EBS_CONTROL_ENABLE;
    loop->asked_to_stop |= command == EBS_CONTROL_STOP;
    update_clients(loop);
}

static void obey(void *context, ebs_control_command command, const char *argument)
{
    ebs_loop *loop = context;
    if (command != EBS_CONTROL_MARK) {
        switch_over(loop, command);
        return;
    }
    EBS_EACH(ebs_loop_client, client, loop->clients)
        if (client->set_phase)
            client->set_phase(client->context, *argument ? argument : NULL);
}

static void tell_of_signal(const ebs_loop *loop, int number)
{
    EBS_EACH(ebs_loop_client, client, loop->clients)
        if (client->take_signal)
            client->take_signal(client->context, number);
}

static void suspend(const ebs_loop *loop)
{
    tell_of_signal(loop, SIGTSTP);
    ebs_signals_suspend();
    tell_of_signal(loop, SIGCONT);
}

static void take_signal(ebs_loop *loop, int number)
{
    if (number != SIGTSTP)
        tell_of_signal(loop, number);
    if (loop->plan->activity->paused && (number == SIGUSR1 || number == SIGUSR2)) {
        switch_over(loop, number == SIGUSR1 ? EBS_CONTROL_ENABLE : EBS_CONTROL_DISABLE);
        return;
    }
    if (ebs_signal_interrupts(number)) {
        loop->interrupted = true;
        switch_over(loop, EBS_CONTROL_STOP);
    }
    if (number == SIGTSTP && !application_runs(loop))
        suspend(loop);
    else if (number == SIGTSTP || number == SIGCONT)
        loop->suspending = number == SIGTSTP;
    if (loop->application)
        ebs_application_signal(loop->application, number);
}

static void take_signals(ebs_loop *loop)
{
    loop->still_running = false;
    for (int number; (number = ebs_signals_next(loop->signals));)
        take_signal(loop, number);
    /* The shell sees only ebs stop, so ebs stops when the application does and not before: an
     * editor first restores the terminal, and some programs do not stop at all. */
    if (loop->suspending && application_runs(loop) &&
        ebs_application_is_stopped(loop->application)) {
        loop->suspending = false;
        suspend(loop);
    }
}

static void sleep_and_listen(ebs_loop *loop)
{
    ebs_loop_wake_on(loop, loop->signals->fd);
    ebs_loop_wake_on(loop, loop->control.fd);
    GArray *polled = loop->awaited;
    loop->awaited = g_array_set_size(loop->polled, 0);
    loop->polled = polled;
    int64_t wait_ns = MAX(loop->wake_ns - ebs_loop_now(loop), 0);
    struct timespec wait = {wait_ns / EBS_SECOND, wait_ns % EBS_SECOND};
    ppoll((struct pollfd *)polled->data, polled->len, loop->wake_ns == NEVER ? NULL : &wait, NULL);
    loop->wake_ns = NEVER;
    if (ebs_loop_was_woken_by(loop, loop->signals->fd))
        take_signals(loop);
    if (ebs_loop_was_woken_by(loop, loop->control.fd))
        ebs_control_serve(&loop->control, obey, loop);
}

static void keep_delay(ebs_loop *loop)
{
    int64_t delay_ns = loop->plan->activity->delay_ns;
    if (loop->delayed && ebs_loop_now(loop) >= delay_ns) {
        loop->delayed = false;
        mention_lateness(loop, delay_ns, "delay");
        update_clients(loop);
    }
    if (loop->delayed)
        ebs_loop_wake_at(loop, delay_ns);
}

static void stop_if_due(ebs_loop *loop)
{
    bool stops_on_exit = loop->plan->activity->stop_on_exit;
    if (stops_on_exit && !loop->still_running)
        loop->still_running = application_runs(loop);
    if (stops_on_exit && !loop->still_running && ebs_loop_target_has_ended(loop)) {
        /* Ctrl-C reaches both, and the application may be quicker to die than ebs to notice. */
        take_signals(loop);
        ebs_loop_stop(loop, loop->asked_to_stop ? EBS_STOP_INTERRUPTED : EBS_STOP_APPLICATION_EXIT);
    }
    if (loop->asked_to_stop)
        ebs_loop_stop(loop, EBS_STOP_INTERRUPTED);
    if (loop->plan->duration_ns && ebs_loop_now(loop) >= loop->plan->duration_ns)
        ebs_loop_stop(loop, EBS_STOP_DURATION);
}

/* A launched application's end comes as SIGCHLD. */
static void await_stop(ebs_loop *loop)
{
    if (loop->plan->duration_ns)
        ebs_loop_wake_at(loop, loop->plan->duration_ns);
    int exit_fd;
    if (!ebs_target_is_attached(&loop->target, &exit_fd)) {
        if (loop->target.attached->len && loop->plan->activity->stop_on_exit)
            ebs_loop_wake_at(loop, 0);
    } else if (exit_fd >= 0) {
        ebs_loop_wake_on(loop, exit_fd);
    } else {
        ebs_loop_wake_at(loop, ebs_loop_now(loop) + EXIT_POLL_NS);
    }
}

ebs_stop_reason ebs_loop_run(ebs_loop *loop)
{
    for (stop_if_due(loop); !loop->stop_reason; stop_if_due(loop)) {
        keep_delay(loop);
        EBS_EACH(ebs_loop_client, client, loop->clients)
            client->step(client->context, loop);
        if (loop->stop_reason)
            break;
        await_stop(loop);
        sleep_and_listen(loop);
    }
    bool met_limit =
        loop->stop_reason == EBS_STOP_MAX_SAMPLES || loop->stop_reason == EBS_STOP_MAX_SIZE;
    if (loop->plan->duration_ns && !met_limit)
        mention_lateness(loop, loop->plan->duration_ns, "duration");
    EBS_EACH(ebs_loop_client, client, loop->clients)
        if (client->end)
            client->end(client->context, loop);
    g_array_set_size(loop->clients, 0);
    return loop->stop_reason;
}

void ebs_loop_end_application(ebs_loop *loop)
{
    if (loop->application && loop->plan->activity->terminate)
        ebs_application_terminate(loop->application);
}

pid_t ebs_loop_running_application(const ebs_loop *loop)
{
    return application_runs(loop) ? loop->target.application : 0;
}

void ebs_loop_wait(ebs_loop *loop)
{
    g_array_set_size(loop->awaited, 0);
    loop->wake_ns = NEVER;
    while (application_runs(loop))
        sleep_and_listen(loop);
}
