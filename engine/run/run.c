#include "engine/run/run.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "engine/run/output.h"

/* A mapping wakes the collector at once, to open the file while it is still there, but no more
 * often than this. At a low rate it rests longer, since a short program then has few samples. */
static int64_t mapping_rest_ns(const ebs_plan *plan)
{
    const double samples_per_rest = 10;
    return (int64_t)CLAMP(samples_per_rest * EBS_SECOND / plan->rate, 10 * EBS_MS, 100 * EBS_MS);
}

struct ebs_run {
    const ebs_plan *plan;
    ebs_signals *signals;
    ebs_output *output; /* one of these two */
    ebs_flight *flight;
    ebs_loop *loop;
    ebs_collector *collector;
    ebs_error *late_error; /* met once the application was running */
    int64_t heed_mappings_ns;
};

/* The draining thread runs in short bursts, and loses records if it waits behind the application.
 * A short slice gets it the CPU promptly from Linux 6.12; a higher priority does where allowed.
 * The writing thread inherits both, or a busy machine would starve it and nothing would be saved.
 */
static void ask_for_prompt_service(void)
{
    enum {
        NICE_BOOST = 20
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
    /* RLIMIT_NICE may allow a part of it. */
    for (int boost = NICE_BOOST; boost > 0; boost--)
        if (setpriority(PRIO_PROCESS, (id_t)gettid(), attributes.nice - boost) == 0)
            break;
}

/* With nothing left to sample, a limit on samples or size could never be met. */
static bool is_stuck(ebs_run *run, const ebs_collector_status *status)
{
    return !status->threads && run->plan->activity->duration_ns == EBS_DURATION_UNSET &&
           !run->plan->duration_ns && ebs_loop_target_has_ended(run->loop);
}

static void step(void *context, ebs_loop *loop)
{
    ebs_run *run = context;
    if (run->flight)
        ebs_flight_step(run->flight, loop);
    int64_t next_ns = ebs_collector_step(run->collector);
    ebs_collector_status status = ebs_run_status(run);
    if (status.stop_reason)
        ebs_loop_stop(loop, status.stop_reason);
    else if (!run->plan->activity->stop_on_exit && is_stuck(run, &status))
        ebs_loop_stop(loop, EBS_STOP_APPLICATION_EXIT);

    ebs_loop_wake_at(loop, next_ns - status.epoch_ns);
    ebs_loop_wake_on(loop, status.filling_fd);
    ebs_loop_wake_on(loop, status.regions_fd);
    int64_t now_ns = ebs_loop_now(loop);
    if (ebs_loop_was_woken_by(loop, status.mappings_fd))
        run->heed_mappings_ns = now_ns + mapping_rest_ns(run->plan);
    if (now_ns >= run->heed_mappings_ns)
        ebs_loop_wake_on(loop, status.mappings_fd);
    else
        ebs_loop_wake_at(loop, run->heed_mappings_ns);
}

static void set_enabled(void *context, bool enabled)
{
    ebs_run *run = context;
    ebs_collector_set_sampling(run->collector, enabled);
}

static void set_phase(void *context, const char *name)
{
    ebs_run *run = context;
    ebs_collector_set_phase(run->collector, name);
}

ebs_error *ebs_run_start(const ebs_plan *plan, const char *output, ebs_run **out)
{
    g_autoptr(ebs_run) run = g_new0(ebs_run, 1);
    run->plan = plan;
    EBS_TRY(ebs_signals_new(&run->signals));
    bool has_parts = ebs_activity_has_parts(plan->activity);
    if (!has_parts)
        EBS_TRY(ebs_output_new(output, &run->output));
    EBS_TRY(ebs_loop_new(plan, run->signals, -1, &run->loop));
    if (has_parts)
        EBS_TRY(ebs_flight_new(plan, output, &run->flight));
    bool sampling = ebs_loop_is_enabled(run->loop);
    ask_for_prompt_service();
    EBS_TRY(ebs_collector_new(plan, ebs_loop_target(run->loop), sampling, &run->collector));
    if (has_parts)
        ebs_flight_connect(run->flight, run->collector);
    EBS_TRY(ebs_collector_start(run->collector, has_parts ? -1 : run->output->file.fd, sampling));
    ebs_loop_add(run->loop, (ebs_loop_client){run, step, set_enabled, .set_phase = set_phase});
    if (ebs_loop_application(run->loop))
        ebs_application_leave_streams(ebs_loop_application(run->loop));
    EBS_TRY(ebs_loop_start(run->loop, ebs_run_status(run).epoch_ns));
    /* Only now, so that a mistyped command leaves an earlier result where it was. */
    run->late_error = has_parts ? NULL : ebs_output_publish(run->output, plan->notices);
    if (run->late_error)
        ebs_loop_stop(run->loop, EBS_STOP_ERROR);
    *out = g_steal_pointer(&run);
    return NULL;
}

void ebs_run_free(ebs_run *run)
{
    if (!run)
        return;
    ebs_collector_free(run->collector);
    ebs_loop_free(run->loop);
    ebs_flight_free(run->flight);
    ebs_output_free(run->output);
    ebs_signals_free(run->signals);
    ebs_error_free(run->late_error);
    g_free(run);
}

ebs_loop *ebs_run_loop(const ebs_run *run)
{
    return run->loop;
}

ebs_collector_status ebs_run_status(const ebs_run *run)
{
    ebs_collector_status status = ebs_collector_get_status(run->collector);
    if (run->flight)
        status.size = ebs_flight_status(run->flight).size;
    return status;
}

ebs_flight *ebs_run_flight(const ebs_run *run)
{
    return run->flight;
}

void ebs_run_snapshot(ebs_run *run, int fd, ebs_snapshot_done done, void *context)
{
    ebs_flight_snapshot(run->flight, run->loop, fd, done, context);
}

ebs_error *ebs_run_record(ebs_run *run)
{
    ebs_stop_reason reason = ebs_loop_run(run->loop);
    const ebs_application *application = ebs_loop_application(run->loop);
    g_autoptr(ebs_error) error = ebs_collector_finish(
        run->collector, reason, application ? ebs_application_usage(application) : NULL);
    g_clear_pointer(&run->collector, ebs_collector_free);
    if (run->flight)
        run->late_error = ebs_flight_finish(run->flight);
    return run->late_error ? g_steal_pointer(&run->late_error) : g_steal_pointer(&error);
}

const char *ebs_run_result_path(const ebs_run *run)
{
    if (run->flight)
        return ebs_flight_status(run->flight).size ? ebs_flight_folder(run->flight) : NULL;
    return run->output->published ? run->output->path : NULL;
}
