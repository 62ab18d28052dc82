#include "engine/run/stat.h"

#include "base/each.h"
#include "base/multiplexing.h"
#include "base/units.h"
#include "engine/plan/description.h"
#include "engine/run/output.h"
#include "pmu/advice.h"
#include "result/counts.h"
#include "result/writer.h"

/* These follow the plan's events in the setup. */
enum {
    ELAPSED_TIME,
    USER_TIME,
    SYSTEM_TIME,
    SWITCHES
};

#define SWITCHES_NAME "context-switches"

struct ebs_stat {
    const ebs_plan *plan;
    ebs_stat_options options;
    ebs_setup *setup;
    GArray *events; /* the plan's, in the order of opening */
    bool has_usage; /* getrusage covers just what the counters do */
    bool switches_from_usage;
    ebs_signals *signals;
    ebs_loop *loop;
    unsigned repeat; /* from 0 */
    int64_t first_epoch_ns;
    ebs_stop_reason stop_reason;
    ebs_recorded_count *sums; /* by event, over all runs; `repeat` is 0 if it has no count */
    unsigned runs_summed;
    int64_t end_ns;

    ebs_output *output; /* NULL without -o */
    ebs_writer *writer;
    ebs_error *write_error;
    GArray *stored_threads; /* of ebs_thread, as last written */
};

static void add_event(ebs_setup *setup, const char *name, const char *source, bool is_clock)
{
    ebs_recorded_event event = {.name = g_strdup(name),
                                .requested = g_strdup(name),
                                .encoding = g_strdup(source),
                                .is_clock = is_clock,
                                .user = true,
                                .kernel = true};
    g_array_append_val(setup->events, event);
}

/* An ordinary user cannot count switches, which happen in the kernel, but getrusage has them. */
static bool lacks_switches(const ebs_plan *plan)
{
    bool wanted = false;
    for (guint i = 0; i < plan->activity->events->len; i++)
        wanted |= g_str_equal(((ebs_event_setting *)plan->activity->events->pdata[i])->name,
                              SWITCHES_NAME);
    EBS_EACH(const ebs_planned_event, planned, plan->events)
        wanted &= !g_str_equal(planned->setting->name, SWITCHES_NAME);
    return wanted;
}

/* That this user sees no kernel code has been said, and the default list needs no more. */
static void drop_notice_of_switches(ebs_notices *notices)
{
    for (guint i = notices->len; i-- > 0;)
        if (g_str_has_prefix(notices->pdata[i], "optional events " SWITCHES_NAME))
            g_ptr_array_remove_index(notices, i);
}

static void describe(ebs_stat *stat)
{
    const ebs_plan *plan = stat->plan;
    const ebs_activity *activity = plan->activity;
    stat->has_usage = plan->target == EBS_TARGET_APPLICATION && !activity->delay_ns &&
                      !activity->paused && !activity->control_fifo && !stat->options.interval_ns &&
                      hwloc_bitmap_isincluded(plan->available, plan->cpus);
    stat->switches_from_usage = stat->has_usage && lacks_switches(plan);
    if (activity->has_default_events)
        drop_notice_of_switches(plan->notices);
    ebs_setup *setup = stat->setup = ebs_describe_run(plan);
    setup->has_counts = true;
    setup->has_lifetimes = stat->options.by_thread;
    add_event(setup, EBS_ELAPSED_TIME, "CLOCK_MONOTONIC", true);
    if (stat->has_usage) {
        add_event(setup, EBS_USER_TIME, "getrusage", true);
        add_event(setup, EBS_SYSTEM_TIME, "getrusage", true);
    }
    if (stat->switches_from_usage)
        add_event(setup, SWITCHES_NAME, "getrusage", false);
    EBS_EACH(ebs_recorded_event, event, setup->events)
        event->counted_only = true;
}

ebs_error *ebs_stat_new(const ebs_plan *plan, const ebs_stat_options *options, ebs_stat **out)
{
    g_autoptr(ebs_stat) stat = g_new(ebs_stat, 1);
    *stat = (ebs_stat){.plan = plan,
                       .options = *options,
                       .events = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                       .stored_threads = g_array_new(FALSE, TRUE, sizeof(ebs_thread))};
    for (uint32_t number = 0; number < plan->group_count; number++) {
        g_autoptr(GArray) group = ebs_plan_group(plan, number);
        g_array_append_vals(stat->events, group->data, group->len);
    }
    describe(stat);
    stat->sums = g_new0(ebs_recorded_count, stat->setup->events->len);
    EBS_TRY(ebs_signals_new(&stat->signals));
    if (options->output)
        EBS_TRY(ebs_output_new(options->output, &stat->output));
    *out = g_steal_pointer(&stat);
    return NULL;
}

void ebs_stat_free(ebs_stat *stat)
{
    if (!stat)
        return;
    ebs_loop_free(stat->loop);
    g_clear_pointer(&stat->writer, ebs_writer_free);
    ebs_output_free(stat->output);
    ebs_signals_free(stat->signals);
    ebs_error_free(stat->write_error);
    ebs_setup_free(stat->setup);
    g_array_unref(stat->events);
    g_array_unref(stat->stored_threads);
    g_free(stat->sums);
    g_free(stat);
}

const ebs_setup *ebs_stat_setup(const ebs_stat *stat)
{
    return stat->setup;
}

static ebs_error *write_batch(ebs_stat *stat, ebs_batch *batch)
{
    if (!stat->writer) {
        EBS_TRY(ebs_writer_new(stat->output->file.fd, stat->setup, &stat->writer));
        EBS_TRY(ebs_output_publish(stat->output, stat->plan->notices));
    }
    batch->totals.time_ns = stat->end_ns;
    for (guint id = 0; id < stat->setup->events->len; id++) {
        const ebs_recorded_count *sum = &stat->sums[id];
        double fraction = sum->repeat ? ebs_running_fraction(sum->running_ns, sum->enabled_ns) : 0;
        batch->totals.events[id].running_fraction = fraction;
        batch->totals.events[id].counted =
            ebs_scale_count(sum->value, fraction) / MAX(stat->runs_summed, 1);
    }
    return ebs_writer_write(stat->writer, batch);
}

static int64_t result_time(const ebs_stat *stat, int64_t clock_ns)
{
    return clock_ns == EBS_NO_TIME ? clock_ns : MAX(clock_ns - stat->first_epoch_ns, 0);
}

static void add_changed_threads(ebs_stat *stat, const GArray *threads, ebs_batch *batch)
{
    g_array_set_size(stat->stored_threads, threads->len);
    EBS_EACH(const ebs_thread, thread, threads) {
        ebs_thread *stored = &g_array_index(stat->stored_threads, ebs_thread, thread->id);
        if (stored->name == thread->name && stored->end_ns == thread->end_ns)
            continue;
        ebs_thread entry = *stored = *thread;
        entry.start_ns = result_time(stat, entry.start_ns);
        entry.end_ns = result_time(stat, entry.end_ns);
        g_array_append_val(batch->threads, entry);
    }
}

static ebs_error *store(ebs_stat *stat, const ebs_counted_interval *interval)
{
    const GArray *counts = interval->counts;
    for (guint done = 0; done < counts->len; done += EBS_BATCH_LIMIT) {
        g_autoptr(ebs_batch) batch = ebs_batch_new();
        if (interval->threads)
            add_changed_threads(stat, interval->threads, batch);
        /* A run is one window, which each of its intervals makes longer. */
        ebs_window window = {result_time(stat, interval->epoch_ns), interval->end_ns};
        g_array_append_val(batch->windows, window);
        g_array_append_vals(batch->counts, &g_array_index(counts, ebs_recorded_count, done),
                            MIN(counts->len - done, EBS_BATCH_LIMIT));
        EBS_TRY(write_batch(stat, batch));
    }
    return NULL;
}

static void add_count(const ebs_stat *stat, GArray *counts, uint32_t which, int64_t value)
{
    ebs_recorded_count count = {.event = stat->plan->events->len + which,
                                .thread = EBS_NONE,
                                .cpu = -1,
                                .value = (uint64_t)value};
    g_array_append_val(counts, count);
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * EBS_SECOND + time.tv_usec * EBS_US;
}

static void add_times(const ebs_stat *stat, const ebs_counted_interval *interval)
{
    add_count(stat, interval->counts, ELAPSED_TIME, interval->enabled_ns);
    const struct rusage *usage =
        stat->has_usage ? ebs_application_usage(ebs_loop_application(stat->loop)) : NULL;
    if (!usage)
        return;
    add_count(stat, interval->counts, USER_TIME, timeval_ns(usage->ru_utime));
    add_count(stat, interval->counts, SYSTEM_TIME, timeval_ns(usage->ru_stime));
    if (stat->switches_from_usage)
        add_count(stat, interval->counts, SWITCHES, usage->ru_nvcsw + usage->ru_nivcsw);
}

static void take_interval(void *context, const ebs_counted_interval *counted)
{
    ebs_stat *stat = context;
    if (!stat->first_epoch_ns) {
        stat->first_epoch_ns = stat->setup->start_clock_ns = counted->epoch_ns;
        stat->setup->start_realtime_ns = ebs_clock_ns(CLOCK_REALTIME) - ebs_loop_now(stat->loop);
    }
    if (!counted->enabled_ns)
        return;
    if (stat->repeat && ebs_loop_was_interrupted(stat->loop)) {
        ebs_notice(stat->plan->notices, "run %u was interrupted, and is left out",
                   stat->repeat + 1);
        return;
    }
    ebs_counted_interval interval = *counted;
    interval.start_ns = result_time(stat, counted->epoch_ns + counted->start_ns);
    interval.end_ns = stat->end_ns = result_time(stat, counted->epoch_ns + counted->end_ns);
    add_times(stat, &interval);
    EBS_EACH(ebs_recorded_count, count, interval.counts) {
        count->start_ns = interval.start_ns;
        count->end_ns = interval.end_ns;
        count->repeat = stat->repeat;
        stat->sums[count->event].repeat = stat->repeat + 1;
        stat->sums[count->event].value += count->value;
        stat->sums[count->event].enabled_ns += count->enabled_ns;
        stat->sums[count->event].running_ns += count->running_ns;
    }
    stat->runs_summed = stat->repeat + 1;
    if (stat->output && !stat->write_error)
        stat->write_error = store(stat, &interval);
    stat->options.take(stat->options.context, &interval);
}

ebs_error *ebs_stat_run(ebs_stat *stat, ebs_loop **loop)
{
    const ebs_stat_options *options = &stat->options;
    g_clear_pointer(&stat->loop, ebs_loop_free);
    EBS_TRY(ebs_loop_new(stat->plan, stat->signals, -1, &stat->loop));
    if (stat->plan->activity->command && stat->repeat + 1 == options->repeats)
        ebs_application_leave_streams(ebs_loop_application(stat->loop));
    ebs_counting counting = {{stat->plan, stat->events, options->by_cpu, options->by_thread},
                             options->interval_ns,
                             take_interval,
                             stat};
    EBS_TRY(ebs_counting_run(&counting, stat->loop, &stat->stop_reason));
    stat->repeat++;
    *loop = stat->loop;
    return NULL;
}

static void notice_event(const ebs_stat *stat, const ebs_event *event,
                         const ebs_recorded_count *sum)
{
    ebs_notices *notices = stat->plan->notices;
    double fraction = ebs_running_fraction(sum->running_ns, sum->enabled_ns);
    if (fraction < 1) {
        g_autofree char *advice = ebs_advice_for_multiplexing();
        if (fraction > 0)
            ebs_notice(notices, "events took turns on the counters, and are scaled up: %s", advice);
        else
            ebs_notice(notices, "%s never had a counter: %s", event->name, advice);
    } else if (!sum->value && sum->enabled_ns) {
        g_autofree char *doubt = ebs_event_doubt(event);
        if (doubt || event->kind == EBS_EVENT_HARDWARE)
            ebs_notice(notices, "%s is 0: %s", event->name,
                       doubt ?: "it did not happen, or this PMU accepts it without counting it");
    }
}

ebs_error *ebs_stat_finish(ebs_stat *stat, const char **path)
{
    ebs_notices *notices = stat->plan->notices;
    *path = NULL;
    if (!stat->repeat)
        return NULL;
    if (!stat->runs_summed)
        ebs_notice(notices,
                   "counting was never on: the activity ended during its delay or while paused");
    for (uint32_t id = 0; id < stat->plan->events->len; id++)
        notice_event(stat, ebs_plan_event(stat->plan, id)->event, &stat->sums[id]);
    if (!stat->output)
        return NULL;
    EBS_TRY(g_steal_pointer(&stat->write_error));
    g_autoptr(ebs_batch) batch = ebs_batch_new();
    for (guint i = 0; i < notices->len; i++) {
        const char *text = ebs_batch_text(batch, notices->pdata[i]);
        g_array_append_val(batch->notices, text);
    }
    batch->totals.stop_reason = stat->stop_reason;
    EBS_TRY(write_batch(stat, batch));
    *path = stat->output->published ? stat->output->path : NULL;
    return NULL;
}
