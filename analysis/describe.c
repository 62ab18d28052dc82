#include "analysis/describe.h"

#include "analysis/select/moment.h"
#include "base/each.h"
#include "base/units.h"

size_t ebs_count_threads(const ebs_result *result, bool processes)
{
    size_t count = 0;
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        count += !thread->foreign && (!processes || thread->process == id);
    }
    return count;
}

static json_t *text(const char *bytes)
{
    if (!bytes || !*bytes)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string_nocheck(valid);
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *seconds(int64_t ns)
{
    return json_real(ebs_seconds(ns));
}

static json_t *texts(const ebs_notices *notices)
{
    json_t *list = json_array();
    for (guint i = 0; i < notices->len; i++)
        json_array_append_new(list, text(notices->pdata[i]));
    return list;
}

static json_t *cpus(const GArray *numbers)
{
    json_t *list = json_array();
    for (guint i = 0; i < numbers->len; i++)
        json_array_append_new(list, json_integer(g_array_index(numbers, int, i)));
    return list;
}

static json_t *periods(const ebs_result *result, uint32_t event)
{
    json_t *list = json_array();
    EBS_EACH(const ebs_period_change, change, result->periods) {
        if (change->event == event)
            json_array_append_new(
                list, json_pack("{soso}", "time_s", seconds(change->time_ns), "sample_after",
                                change->sample_after ? count(change->sample_after) : json_null()));
    }
    return list;
}

static json_t *event_object(const ebs_result *result, uint32_t id)
{
    const ebs_recorded_event *event = ebs_result_event(result, id);
    const ebs_event_totals *totals = &result->totals.events[id];
    json_t *object = json_object();
    json_object_set_new(object, "name", text(event->name));
    json_object_set_new(object, "requested", text(event->requested));
    json_object_set_new(object, "is_clock", json_boolean(event->is_clock));
    json_object_set_new(object, "calibrated", json_boolean(event->calibrated));
    json_object_set_new(object, "sample_after", count(totals->sample_after));
    json_object_set_new(object, "samples", count(totals->samples));
    json_object_set_new(object, "estimated", count(totals->estimated));
    bool has_count = !ebs_is_imported(result->setup);
    json_object_set_new(object, "counted", has_count ? count(totals->counted) : json_null());
    json_object_set_new(object, "unsampled",
                        has_count ? count(ebs_event_unsampled(totals)) : json_null());
    json_object_set_new(object, "lost", count(totals->lost));
    json_object_set_new(object, "throttles", count(totals->throttles));
    json_object_set_new(object, "throttled_s", seconds((int64_t)totals->throttled_ns));
    json_object_set_new(object, "running_pct", json_real(100 * totals->running_fraction));
    json_object_set_new(object, "encoding", text(event->encoding));
    json_object_set_new(object, "user", json_boolean(event->user));
    json_object_set_new(object, "kernel", json_boolean(event->kernel));
    json_object_set_new(object, "precise", json_integer(event->precise));
    json_object_set_new(object, "periods", periods(result, id));
    return object;
}

static void add_events(json_t *info, const ebs_result *result)
{
    json_t *events = json_array(), *ratios = json_array();
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        json_array_append_new(events, event_object(result, id));
    EBS_EACH(const ebs_ratio, ratio, result->setup->ratios) {
        json_array_append_new(ratios,
                              json_pack("{sososo}", "name", text(ratio->name), "of",
                                        text(ebs_result_event(result, ratio->of)->name), "per",
                                        text(ebs_result_event(result, ratio->per)->name)));
    }
    json_object_set_new(info, "events", events);
    json_object_set_new(info, "ratios", ratios);
    json_t *metrics = json_array();
    EBS_EACH(const ebs_metric, metric, result->setup->metrics)
        json_array_append_new(metrics,
                              json_pack("{sosososo}", "name", text(metric->name), "formula",
                                        text(metric->formula), "unit", text(metric->unit), "parent",
                                        text(metric->parent)));
    json_object_set_new(info, "metrics", metrics);
}

static void add_stretches(json_t *info, const ebs_result *result)
{
    json_t *windows = json_array(), *gaps = json_array();
    EBS_EACH(const ebs_window, window, result->windows) {
        json_array_append_new(windows, json_pack("{soso}", "start_s", seconds(window->start_ns),
                                                 "end_s", seconds(window->end_ns)));
    }
    EBS_EACH(const ebs_gap, gap, result->gaps) {
        json_array_append_new(gaps,
                              json_pack("{sssisososo}", "kind", ebs_gap_kind_name(gap->kind), "cpu",
                                        gap->cpu, "start_s", seconds(gap->start_ns), "end_s",
                                        seconds(gap->end_ns), "records", count(gap->records)));
    }
    json_object_set_new(info, "windows", windows);
    json_object_set_new(info, "gaps", gaps);
}

static void add_setup(json_t *info, const ebs_setup *setup)
{
    g_autofree char *started = ebs_format_moment(setup, 0, 3);
    json_object_set_new(info, "target", text(setup->target));
    json_object_set_new(info, "started", text(started));
    json_object_set_new(info, "host", text(setup->host));
    json_object_set_new(info, "rank", setup->rank < 0 ? json_null() : json_integer(setup->rank));
    json_object_set_new(info, "job", text(setup->job));
    json_object_set_new(info, "kernel", text(setup->kernel));
    json_object_set_new(info, "architecture", text(setup->architecture));
    json_object_set_new(info, "processor", text(setup->processor));
    json_object_set_new(info, "online_cpus", cpus(setup->online_cpus));
    json_object_set_new(info, "ebs_version", text(setup->ebs_version));
    json_object_set_new(info, "imported_from", text(setup->imported_from));
    json_object_set_new(info, "rate", json_integer(setup->rate));
    json_object_set_new(info, "system_wide", json_boolean(setup->whole_machine));
    json_object_set_new(info, "has_stacks", json_boolean(setup->has_stacks));
    json_object_set_new(info, "has_lifetimes", json_boolean(setup->has_lifetimes));
    json_object_set_new(info, "has_switches", json_boolean(setup->has_switches));
    json_object_set_new(info, "has_next_threads", json_boolean(setup->has_next_threads));
    json_object_set_new(info, "has_wakers", json_boolean(setup->has_wakers));
    json_object_set_new(info, "has_switch_stacks", json_boolean(setup->has_switch_stacks));
    json_object_set_new(info, "activity", text(setup->activity));
}

const char *ebs_describe_stop(const ebs_result *result)
{
    ebs_stop_reason reason = result->totals.stop_reason;
    if (result->still_recording)
        return "still-recording";
    return ebs_is_imported(result->setup) && reason == EBS_STOP_INTERRUPTED
               ? "unknown"
               : ebs_stop_reason_name(reason);
}

json_t *ebs_describe_result(const ebs_result *result)
{
    const ebs_totals *totals = &result->totals;
    uint64_t throttles = 0;
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        throttles += totals->events[id].throttles;
    json_t *info = json_object();
    json_object_set_new(info, "file", text(result->path));
    json_object_set_new(info, "format_version", count(result->format_version));
    json_object_set_new(info, "complete", json_boolean(result->complete));
    json_object_set_new(info, "stop_reason", text(ebs_describe_stop(result)));
    json_object_set_new(info, "cpus", cpus(result->setup->cpus));
    json_object_set_new(info, "sampling_start_s", seconds(result->sampling_start_ns));
    json_object_set_new(info, "sampling_end_s", seconds(result->sampling_end_ns));
    json_object_set_new(info, "samples", count(totals->samples));
    json_object_set_new(info, "lost", count(totals->lost));
    json_object_set_new(info, "lost_samples", count(totals->lost_samples));
    json_object_set_new(info, "dropped_samples", count(ebs_result_losses(result).dropped));
    json_object_set_new(info, "throttles", count(throttles));
    json_object_set_new(info, "complete_stacks", count(totals->complete_stacks));
    json_object_set_new(info, "stolen_s", seconds((int64_t)totals->stolen_ns));
    json_object_set_new(info, "threads", count(ebs_count_threads(result, false)));
    json_object_set_new(info, "processes", count(ebs_count_threads(result, true)));
    json_object_set_new(info, "bytes", count(result->file_size));
    json_object_set_new(info, "notices", texts(result->notices));
    json_object_set_new(info, "warnings", texts(result->warnings));
    add_events(info, result);
    add_stretches(info, result);
    add_setup(info, result->setup);
    json_object_set_new(info, "still_recording", json_boolean(result->still_recording));
    json_object_set_new(info, "files", count(result->file_count));
    return info;
}
