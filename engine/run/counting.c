#include "engine/run/counting.h"

#include <string.h>

#include "base/each.h"
#include "engine/procfs.h"
#include "pmu/ring.h"

#define LONGEST_UNBOUNDED_NS (10 * EBS_SECOND)

typedef struct {
    const ebs_counting *counting;
    ebs_loop *loop;
    ebs_count_sites *sites;
    ebs_counted_interval interval; /* the current one */
    bool enabled;
    int64_t since_ns;                      /* when `interval` was last brought up to date */
    int64_t since_idle_ns[EBS_MAX_EVENTS]; /* and the CPUs' idle time then */
} counter_run;

static void add_up_idle_time(counter_run *run, bool was_counted)
{
    const ebs_plan *plan = run->counting->request.plan;
    if (plan->target != EBS_TARGET_MACHINE || plan->activity->counting)
        return;
    EBS_EACH(uint32_t, id, run->counting->request.events) {
        int64_t idle_ns = ebs_proc_cpu_times(ebs_plan_event(plan, *id)->cpus).idle_ns;
        if (was_counted)
            run->interval.idle_ns[*id] += idle_ns - run->since_idle_ns[*id];
        run->since_idle_ns[*id] = idle_ns;
    }
}

static void add_up_time(counter_run *run)
{
    int64_t now_ns = ebs_loop_now(run->loop);
    if (run->enabled)
        run->interval.enabled_ns += now_ns - run->since_ns;
    run->interval.end_ns = run->since_ns = now_ns;
    add_up_idle_time(run, run->enabled);
}

static void set_enabled(void *context, bool enabled)
{
    counter_run *run = context;
    ebs_count_sites_set_enabled(run->sites, enabled);
    add_up_time(run);
    run->enabled = enabled;
}

static void end_interval(counter_run *run)
{
    ebs_counted_interval *interval = &run->interval;
    g_autoptr(GArray) counts = ebs_count_sites_read(run->sites);
    interval->counts = counts;
    run->counting->take(run->counting->context, interval);
    interval->start_ns = interval->end_ns;
    interval->enabled_ns = 0;
    memset(interval->idle_ns, 0, sizeof interval->idle_ns);
}

/* Intervals end on multiples of their length, so that lateness does not add up. */
static int64_t interval_end(const counter_run *run)
{
    int64_t length_ns = run->counting->interval_ns;
    return length_ns ? (run->interval.start_ns / length_ns + 1) * length_ns : INT64_MAX;
}

static void step(void *context, ebs_loop *loop)
{
    counter_run *run = context;
    if (ebs_loop_now(loop) >= interval_end(run)) {
        add_up_time(run);
        end_interval(run);
    }
    ebs_loop_wake_at(loop, interval_end(run));
    const ebs_plan *plan = run->counting->request.plan;
    bool read_early =
        run->counting->interval_ns || plan->duration_ns || plan->target != EBS_TARGET_APPLICATION;
    int64_t rest_ns = ebs_count_sites_step(run->sites, read_early);
    ebs_loop_wake_at(loop, ebs_loop_now(loop) + rest_ns);
}

ebs_error *ebs_counting_run(const ebs_counting *counting, ebs_loop *loop, ebs_stop_reason *reason)
{
    bool enabled = ebs_loop_is_enabled(loop);
    g_autoptr(ebs_count_sites) sites = NULL;
    EBS_TRY(ebs_count_sites_open(&counting->request, ebs_loop_target(loop), enabled, &sites));
    counter_run run = {counting, loop, sites, .enabled = enabled};
    add_up_idle_time(&run, false);
    run.interval.threads = ebs_count_sites_threads(sites);
    run.interval.epoch_ns = ebs_ring_now_ns();
    EBS_TRY(ebs_loop_start(loop, run.interval.epoch_ns));
    ebs_loop_add(loop,
                 (ebs_loop_client){.context = &run, .step = step, .set_enabled = set_enabled});
    *reason = ebs_loop_run(loop);
    set_enabled(&run, false);
    end_interval(&run);
    return NULL;
}

void ebs_counting_bound_duration(ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    if (plan->duration_ns || (!activity->max_samples && !activity->max_size))
        return;
    plan->duration_ns = activity->delay_ns + LONGEST_UNBOUNDED_NS;
    ebs_notice(plan->notices, "counting takes no samples, so max-samples and max-size cannot end a "
                              "run; each counts for at most 10 s unless it has a duration");
}
