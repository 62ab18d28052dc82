#include "engine/run/run.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/collector.h"
#include "engine/run/application.h"
#include "engine/run/control.h"
#include "engine/run/output.h"

/* A mapping wakes the collector at once, to open the file while it is still there, but no more
 * often than this. */
#define MAPPING_REST_NS (10 * EBS_MS)
#define EXIT_POLL_NS (50 * EBS_MS)
#define NOTABLE_LATENESS_NS (500 * EBS_MS)

struct ebs_run {
    const ebs_plan *plan;
    const ebs_activity *activity;
    ebs_signals *signals;
    ebs_control control;
    ebs_output *output;
    ebs_application *application;
    ebs_collector *collector;
    ebs_error *late_error; /* met once the application was running */
    bool delayed;
    bool paused;
    bool interrupted;
    int64_t heed_mappings_ns;
};

static int64_t elapsed_ns(const ebs_run *run)
{
    return ebs_ring_now_ns() - run->collector->journal.epoch_ns;
}

/* The draining thread runs in short bursts, and loses records if it waits behind the application.
 * A short slice gets it the CPU promptly from Linux 6.12; a higher priority does where allowed. */
static void ask_for_prompt_service(void)
{
    enum {
        NICE_BOOST = 10
    };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {.size = sizeof attributes,
                    .policy = SCHED_OTHER,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime_ns = 500 * EBS_US};
    if (sched_getscheduler(0) != SCHED_OTHER)
        return;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    setpriority(PRIO_PROCESS, (id_t)gettid(), attributes.nice - NICE_BOOST);
}

ebs_error *ebs_run_start(const ebs_plan *plan, const char *output, ebs_run **out)
{
    const ebs_activity *activity = plan->activity;
    g_autoptr(ebs_run) run = g_new(ebs_run, 1);
    *run = (ebs_run){.plan = plan,
                     .activity = activity,
                     .delayed = activity->delay_ns > 0,
                     .paused = activity->paused};
    EBS_TRY(ebs_control_open(&run->control, plan));
    EBS_TRY(ebs_signals_new(&run->signals));
    EBS_TRY(ebs_output_new(output, &run->output));
    if (activity->command)
        EBS_TRY(ebs_application_new(activity, run->signals, -1, &run->application));
    bool sampling = !run->paused && !run->delayed;
    EBS_TRY(ebs_collector_new(plan, run->application ? ebs_application_pid(run->application) : 0,
                              sampling, &run->collector));
    EBS_TRY(ebs_collector_start(run->collector, run->output->file.fd, sampling));
    ask_for_prompt_service();
    if (run->application)
        EBS_TRY(ebs_application_release(run->application));
    /* Only now, so that a mistyped command leaves an earlier result where it was. */
    run->late_error = ebs_output_publish(run->output, plan->notices);
    *out = g_steal_pointer(&run);
    return NULL;
}

void ebs_run_free(ebs_run *run)
{
    if (!run)
        return;
    ebs_collector_free(run->collector);
    ebs_application_free(run->application);
    ebs_output_free(run->output);
    ebs_signals_free(run->signals);
    ebs_control_close(&run->control);
    ebs_error_free(run->late_error);
    g_free(run);
}

/* The kernel keeps neither the delay nor the duration, so they slip while ebs does not run. */
static void mention_lateness(const ebs_run *run, int64_t due_ns, const char *what)
{
    int64_t late_ns = elapsed_ns(run) - due_ns;
    if (late_ns > NOTABLE_LATENESS_NS)
        ebs_notice(run->plan->notices,
                   "the %s ended %.1f s late, since ebs itself was stopped or had no CPU", what,
                   ebs_seconds(late_ns));
}

static void update_sampling(ebs_run *run)
{
    if (run->delayed && elapsed_ns(run) >= run->activity->delay_ns) {
        run->delayed = false;
        mention_lateness(run, run->activity->delay_ns, "delay");
    }
    ebs_collector_set_sampling(run->collector, !run->paused && !run->interrupted && !run->delayed);
}

static void obey(void *context, ebs_control_command command)
{
    ebs_run *run = context;
    run->paused = command != EBS_CONTROL_ENABLE;
    run->interrupted |= command == EBS_CONTROL_STOP;
    update_sampling(run);
}

static void take_signals(ebs_run *run)
{
    for (int number; (number = ebs_signals_next(run->signals));) {
        bool toggles = run->activity->paused && (number == SIGUSR1 || number == SIGUSR2);
        if (run->collector && toggles)
            obey(run, number == SIGUSR1 ? EBS_CONTROL_ENABLE : EBS_CONTROL_DISABLE);
        else if (run->collector && ebs_signal_interrupts(number))
            obey(run, EBS_CONTROL_STOP);
        if (run->application && !toggles)
            ebs_application_signal(run->application, number);
    }
}

static bool target_has_ended(ebs_run *run)
{
    const ebs_activity *activity = run->activity;
    if (run->application && ebs_application_is_running(run->application))
        return false;
    EBS_EACH(pid_t, pid, activity->pids)
        if (g_hash_table_contains(run->collector->tasks.processes, GINT_TO_POINTER(*pid)) &&
            !ebs_proc_has_ended(*pid))
            return false;
    if (!run->application && !activity->pids->len)
        return false;
    /* With nothing left to sample, a limit on samples or size could never be met. */
    bool is_stuck = activity->duration_ns == EBS_DURATION_UNSET && !run->plan->duration_ns &&
                    !g_hash_table_size(run->collector->tasks.by_tid);
    return activity->stop_on_exit || is_stuck;
}

static ebs_stop_reason reason_to_stop(ebs_run *run)
{
    if (run->late_error)
        return EBS_STOP_ERROR;
    if (run->collector->stop_reason)
        return run->collector->stop_reason;
    if (target_has_ended(run)) {
        /* Ctrl-C reaches both, and the application may be quicker to die than ebs to notice. */
        take_signals(run);
        return run->interrupted ? EBS_STOP_INTERRUPTED : EBS_STOP_APPLICATION_EXIT;
    }
    if (run->interrupted)
        return EBS_STOP_INTERRUPTED;
    return run->plan->duration_ns && elapsed_ns(run) >= run->plan->duration_ns ? EBS_STOP_DURATION
                                                                               : EBS_STOP_NOT_YET;
}

/* Times are since the activity's start. What fell due after `checked_ns` has not been acted on. */
static void sleep_until(ebs_run *run, int64_t checked_ns, int64_t wake_ns)
{
    const ebs_rings *rings = &run->collector->rings;
    int64_t now = elapsed_ns(run);
    const int64_t moments[] = {run->activity->delay_ns, run->plan->duration_ns,
                               run->heed_mappings_ns,
                               run->activity->pids->len ? now + EXIT_POLL_NS : 0};
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++)
        if (moments[i] > checked_ns)
            wake_ns = MIN(wake_ns, moments[i]);
    enum {
        SIGNALS,
        CONTROL,
        FILLING,
        MAPPINGS
    };
    struct pollfd watched[] = {
        [SIGNALS] = {run->signals->fd, POLLIN, 0},
        [CONTROL] = {run->control.fd, POLLIN, 0},
        [FILLING] = {rings->filling_fd, POLLIN, 0},
        [MAPPINGS] = {now >= run->heed_mappings_ns ? rings->mappings_fd : -1, POLLIN, 0},
    };
    int64_t wait_ns = MAX(wake_ns - now, 0);
    ppoll(watched, G_N_ELEMENTS(watched),
          &(struct timespec){wait_ns / EBS_SECOND, wait_ns % EBS_SECOND}, NULL);
    if (watched[MAPPINGS].revents)
        run->heed_mappings_ns = elapsed_ns(run) + MAPPING_REST_NS;
    if (watched[SIGNALS].revents)
        take_signals(run);
    if (watched[CONTROL].revents)
        ebs_control_serve(&run->control, obey, run);
}

static ebs_progress progress_of(const ebs_run *run)
{
    const ebs_collector *collector = run->collector;
    ebs_progress progress = {elapsed_ns(run), collector->samples, 0, collector->journal.size,
                             collector->journal.recording};
    for (int kind = 0; kind < EBS_RING_KINDS; kind++)
        progress.lost += collector->lost[kind];
    return progress;
}

ebs_error *ebs_run_record(ebs_run *run, void (*show)(void *context, const ebs_progress *progress),
                          void *context)
{
    int64_t next_show_ns = EBS_SECOND;
    ebs_stop_reason reason;
    for (int64_t checked_ns = 0; !(reason = reason_to_stop(run)); checked_ns = elapsed_ns(run)) {
        update_sampling(run);
        int64_t wake_ns = ebs_collector_step(run->collector) - run->collector->journal.epoch_ns;
        if (show && elapsed_ns(run) >= next_show_ns) {
            ebs_progress progress = progress_of(run);
            show(context, &progress);
            next_show_ns = (progress.elapsed_ns / EBS_SECOND + 1) * EBS_SECOND;
        }
        sleep_until(run, checked_ns, show ? MIN(wake_ns, next_show_ns) : wake_ns);
    }
    if (run->plan->duration_ns && !run->collector->stop_reason)
        mention_lateness(run, run->plan->duration_ns, "duration");
    ebs_error *error = ebs_collector_finish(
        run->collector, reason, run->application ? ebs_application_usage(run->application) : NULL);
    g_clear_pointer(&run->collector, ebs_collector_free);
    if (run->application && run->activity->terminate)
        ebs_application_terminate(run->application);
    if (!run->late_error)
        return error;
    ebs_error_free(error);
    return g_steal_pointer(&run->late_error);
}

const char *ebs_run_result_path(const ebs_run *run)
{
    return run->output->published ? run->output->path : NULL;
}

pid_t ebs_run_application(ebs_run *run)
{
    return run->application && ebs_application_is_running(run->application)
               ? ebs_application_pid(run->application)
               : 0;
}

void ebs_run_wait(ebs_run *run)
{
    while (ebs_run_application(run)) {
        struct pollfd watched[] = {{run->signals->fd, POLLIN, 0}, {run->control.fd, POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), -1);
        take_signals(run);
        ebs_control_serve(&run->control, NULL, NULL);
    }
}

int ebs_run_status(const ebs_run *run)
{
    return run->application ? ebs_application_status(run->application) : 0;
}
