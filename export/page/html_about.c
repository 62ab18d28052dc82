#include "export/page/html_page.h"

#include "base/each.h"

ebs_window ebs_html_range(const ebs_view *view)
{
    int64_t start_ns = MAX(view->from_ns, view->result->sampling_start_ns);
    int64_t end_ns = MIN(view->to_ns, view->result->sampling_end_ns);
    return (ebs_window){start_ns, MAX(start_ns, end_ns)};
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, ebs_html_text(text));
}

static void set_number(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static void set_flag(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

static json_t *append_object(json_t *list)
{
    json_t *object = json_object();
    json_array_append_new(list, object);
    return object;
}

static json_t *add_list(json_t *object, const char *key)
{
    json_t *list = json_array();
    json_object_set_new(object, key, list);
    return list;
}

static json_t *page_range(const ebs_view *view, ebs_window window)
{
    return json_pack("[II]", (json_int_t)window.start_ns + view->offset_ns,
                     (json_int_t)window.end_ns + view->offset_ns);
}

static void add_setup(json_t *about, const ebs_view *view)
{
    const ebs_setup *setup = view->result->setup;
    g_autofree char *file = g_path_get_basename(view->result->path);
    g_autofree char *machine =
        g_strdup_printf("%s, %s, Linux %s", setup->processor, setup->architecture, setup->kernel);
    g_autofree char *activity = g_utf8_make_valid(setup->activity, -1);
    set_text(about, "file", file);
    set_text(about, "target", setup->target);
    set_text(about, "host", setup->host);
    set_text(about, "job", setup->job);
    set_text(about, "machine", machine);
    set_text(about, "version", setup->ebs_version);
    json_object_set_new(about, "activity", json_string(activity));
    set_number(about, "rank", setup->rank);
    set_flag(about, "whole_machine", setup->whole_machine);
    set_flag(about, "has_switches", setup->has_switches);
    set_flag(about, "has_switch_stacks", setup->has_switch_stacks);
    json_t *cpus = add_list(about, "cpus");
    for (guint i = 0; i < setup->cpus->len; i++) {
        int cpu = g_array_index(setup->cpus, int, i);
        if (!view->cpus || view->cpus[cpu])
            json_array_append_new(cpus, json_integer(cpu));
    }
}

static void add_events(json_t *events, const ebs_result *result)
{
    for (guint id = 0; id < result->setup->events->len; id++) {
        const ebs_recorded_event *recorded = ebs_result_event(result, id);
        const ebs_event_totals *totals = &result->totals.events[id];
        json_t *event = append_object(events);
        set_text(event, "name", recorded->name);
        set_text(event, "requested", recorded->requested);
        set_flag(event, "is_clock", recorded->is_clock);
        set_flag(event, "user", recorded->user);
        set_flag(event, "kernel", recorded->kernel);
        set_number(event, "sample_after", totals->sample_after);
        set_number(event, "samples", totals->samples);
        set_number(event, "estimated", totals->estimated);
        set_number(event, "counted", totals->counted);
    }
}

static void add_gaps(json_t *gaps, const ebs_view *view)
{
    EBS_EACH(const ebs_gap, lost, view->result->gaps) {
        json_t *gap = append_object(gaps);
        set_text(gap, "kind", ebs_gap_kind_name(lost->kind));
        set_number(gap, "cpu", lost->cpu);
        set_number(gap, "start", lost->start_ns + view->offset_ns);
        set_number(gap, "end", lost->end_ns + view->offset_ns);
        set_number(gap, "records", lost->records);
    }
}

static void add_threads(json_t *threads, const ebs_html_result *part)
{
    const ebs_result *result = part->view->result;
    for (guint id = 0; id < result->threads->len; id++) {
        const ebs_thread *recorded = ebs_result_thread(result, id);
        json_t *thread = append_object(threads);
        set_text(thread, "label", recorded->label);
        set_text(thread, "name", recorded->name);
        set_number(thread, "pid", recorded->pid);
        set_number(thread, "process", part->first_thread + recorded->process);
        set_number(thread, "result", part->index);
    }
}

static void add_texts(json_t *list, const ebs_notices *notices)
{
    for (guint i = 0; i < notices->len; i++)
        json_array_append_new(list, ebs_html_text(notices->pdata[i]));
}

json_t *ebs_html_describe(const ebs_html_result *part)
{
    const ebs_view *view = part->view;
    const ebs_result *result = view->result;
    ebs_stop_reason stop = result->totals.stop_reason;
    json_t *about = json_object();
    add_setup(about, view);
    set_text(about, "stop_reason",
             ebs_stop_reason_name(stop == EBS_STOP_NOT_YET ? EBS_STOP_ERROR : stop));
    set_flag(about, "complete", result->complete);
    set_flag(about, "filtered", view->filtered);
    set_number(about, "start", view->offset_ns);
    set_number(about, "samples", result->totals.samples);
    set_number(about, "complete_stacks", result->totals.complete_stacks);
    ebs_losses losses = ebs_result_losses(result);
    set_number(about, "lost", losses.records);
    set_number(about, "dropped", losses.dropped);
    set_flag(about, "uncounted", losses.uncounted);
    json_object_set_new(about, "range", page_range(view, ebs_html_range(view)));
    json_t *windows = add_list(about, "windows");
    for (guint i = 0; i < result->windows->len; i++)
        json_array_append_new(windows,
                              page_range(view, g_array_index(result->windows, ebs_window, i)));
    add_events(add_list(about, "events"), result);
    add_gaps(add_list(about, "gaps"), view);
    add_threads(add_list(about, "threads"), part);
    json_t *notices = add_list(about, "notices");
    add_texts(notices, result->warnings);
    add_texts(notices, result->notices);
    return about;
}
