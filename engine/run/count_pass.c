#include "engine/run/count_pass.h"

#include <poll.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"
#include "engine/run/application.h"
#include "engine/run/control.h"

/* How often attached processes are looked at; they send no signal when they end. */
#define WATCH_NS (50 * EBS_MS)

typedef struct {
    ebs_counting *counting;
    const ebs_plan *plan;
    ebs_application *application;
    ebs_count_sites *sites;
    ebs_control control;
    int64_t start_ns;
    bool paused;
    bool stopped;
} pass;

static void clear_pass(pass *run)
{
    ebs_count_sites_free(run->sites);
    ebs_application_free(run->application);
    ebs_control_close(&run->control);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pass, clear_pass)

static int64_t elapsed_ns(const pass *run)
{
    return ebs_clock_ns(CLOCK_MONOTONIC) - run->start_ns;
}

static void switch_counters(pass *run)
{
    bool delayed = elapsed_ns(run) < run->plan->activity->delay_ns;
    ebs_count_sites_set_enabled(run->sites, !run->paused && !run->stopped && !delayed);
}

static void obey(void *context, ebs_control_command command)
{
    pass *run = context;
    run->paused = command != EBS_CONTROL_ENABLE;
    run->stopped |= command == EBS_CONTROL_STOP;
    switch_counters(run);
}

static void take_signal(pass *run, int number)
{
    if (run->plan->activity->paused && (number == SIGUSR1 || number == SIGUSR2)) {
        obey(run, number == SIGUSR1 ? EBS_CONTROL_ENABLE : EBS_CONTROL_DISABLE);
        return;
    }
    run->counting->interrupted |= ebs_signal_interrupts(number);
    if (run->application)
        ebs_application_signal(run->application, number);
}

static void wait_for_news(pass *run, int64_t longest_ns)
{
    struct pollfd sources[] = {{run->counting->signals->fd, POLLIN, 0},
                               {run->control.fd, POLLIN, 0}};
    poll(sources, G_N_ELEMENTS(sources), (int)((MAX(longest_ns, 0) + EBS_MS - 1) / EBS_MS));
    for (int number; (number = ebs_signals_next(run->counting->signals));)
        take_signal(run, number);
    ebs_control_serve(&run->control, obey, run);
}

static bool target_has_ended(pass *run)
{
    const GArray *pids = run->plan->activity->pids;
    if (run->application)
        return !ebs_application_is_running(run->application);
    EBS_EACH(pid_t, pid, pids)
        if (!ebs_proc_has_ended(*pid))
            return false;
    return pids->len > 0;
}

static void count_until_the_end(pass *run)
{
    const ebs_activity *activity = run->plan->activity;
    int64_t end_ns = run->plan->duration_ns ? run->plan->duration_ns : INT64_MAX;
    while (!run->stopped && !run->counting->interrupted && elapsed_ns(run) < end_ns &&
           !(activity->stop_on_exit && target_has_ended(run))) {
        int64_t now_ns = elapsed_ns(run);
        switch_counters(run);
        wait_for_news(run, MIN((now_ns < activity->delay_ns ? activity->delay_ns : end_ns) - now_ns,
                               WATCH_NS));
    }
    run->stopped = true;
    switch_counters(run);
}

static ebs_error *end_application(pass *run)
{
    const ebs_activity *activity = run->plan->activity;
    if (activity->terminate)
        ebs_application_terminate(run->application);
    if (!activity->detach && !target_has_ended(run) && !run->counting->interrupted)
        run->counting->say("counting is over; waiting for the application (--terminate ends it)");
    while (!activity->detach && !target_has_ended(run))
        wait_for_news(run, WATCH_NS);
    int status = ebs_application_status(run->application);
    if (status == 0 || run->counting->interrupted)
        return NULL;
    return ebs_error_failed("%s ended with status %d, so its counts are not those of a real run; "
                            "make it succeed first",
                            activity->command[0], status);
}

ebs_error *ebs_count_pass(ebs_counting *counting, const ebs_plan *plan, const GPtrArray *events,
                          ebs_count *counts)
{
    const ebs_activity *activity = plan->activity;
    g_auto(pass) run = {counting, plan, .control = {.fd = -1, .ack_fd = -1},
                        .paused = activity->paused};
    EBS_TRY(ebs_control_open(&run.control, plan));
    if (activity->command)
        EBS_TRY(ebs_application_new(activity, counting->signals, counting->output_fd,
                                    &run.application));
    bool from_exec = plan->target == EBS_TARGET_APPLICATION && !run.paused && !activity->delay_ns;
    pid_t held = run.application ? ebs_application_pid(run.application) : 0;
    EBS_TRY(ebs_count_sites_open(plan, events, held, from_exec, &run.sites));
    run.start_ns = ebs_clock_ns(CLOCK_MONOTONIC);
    switch_counters(&run);
    if (run.application)
        EBS_TRY(ebs_application_release(run.application));
    count_until_the_end(&run);
    for (guint i = 0; i < events->len; i++)
        counts[i] = ebs_count_sites_read(run.sites, i);
    if (run.application)
        EBS_TRY(end_application(&run));
    return counting->interrupted ? ebs_error_failed("interrupted") : NULL;
}
