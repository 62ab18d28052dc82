#include "export/page/html_page.h"

#include "analysis/describe.h"
#include "base/each.h"

enum {
    MOST_PERIODS = 200 /* of one event, in all results */
};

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

/* Names may hold control characters, and the viewer wants "" where there is no text. */
static void make_printable(json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) if ((json_is_string(value) || json_is_null(value)) &&
                                                !g_str_equal(key, "activity"))
        set_text(object, key, json_string_value(value) ?: "");
}

/* Keeps the range of the sample-after values, and as many of their changes as the page has room
 * for. Frequency mode has no value. */
static void shorten_periods(json_t *event, size_t room)
{
    json_t *periods = json_object_get(event, "periods"), *period;
    json_int_t least = json_integer_value(json_object_get(event, "sample_after")), most = least;
    size_t index;
    json_array_foreach(periods, index, period)
    {
        json_int_t value = json_integer_value(json_object_get(period, "sample_after"));
        least = value && (!least || value < least) ? value : least;
        most = MAX(most, value);
    }
    set_number(event, "least_sample_after", least);
    set_number(event, "most_sample_after", most);
    set_number(event, "period_count", (int64_t)json_array_size(periods));
    while (json_array_size(periods) > room)
        json_array_remove(periods, json_array_size(periods) - 1);
}

/* The result's description, less what would only make the page larger or give away a path. */
static json_t *describe(const ebs_view *view)
{
    json_t *about = ebs_describe_result(view->result), *event;
    make_printable(about);
    size_t id;
    json_array_foreach(json_object_get(about, "events"), id, event)
    {
        shorten_periods(event, MOST_PERIODS / ebs_selection_count(view->selection));
        make_printable(event);
    }
    json_object_del(about, "online_cpus");
    json_object_del(about, "warnings");
    g_autofree char *file = g_path_get_basename(view->result->path);
    set_text(about, "file", file);
    set_number(about, "rank", view->result->setup->rank);
    set_number(about, "mask_size", view->result->setup->cpus->len);
    json_t *cpus = add_list(about, "cpus");
    EBS_EACH(const int, cpu, view->result->setup->cpus)
        if (!view->cpus || view->cpus[*cpu])
            json_array_append_new(cpus, json_integer(*cpu));
    return about;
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
        if (recorded->start_ns != EBS_NO_TIME)
            set_number(thread, "start", recorded->start_ns + part->view->offset_ns);
        if (recorded->end_ns != EBS_NO_TIME)
            set_number(thread, "end", recorded->end_ns + part->view->offset_ns);
    }
}

static void add_notices(json_t *about, const ebs_notices *notices)
{
    for (guint i = 0; i < notices->len; i++) {
        const char *list = ebs_notice_is_routine(notices->pdata[i]) ? "routine_notices" : "notices";
        json_array_append_new(json_object_get(about, list), ebs_html_text(notices->pdata[i]));
    }
}

json_t *ebs_html_describe(const ebs_html_result *part)
{
    const ebs_view *view = part->view;
    const ebs_result *result = view->result;
    json_t *about = describe(view);
    set_flag(about, "filtered", view->filtered);
    set_number(about, "start", view->offset_ns);
    set_flag(about, "uncounted", ebs_result_losses(result).uncounted);
    json_object_set_new(about, "range", page_range(view, ebs_html_range(view)));
    json_t *windows = add_list(about, "windows");
    for (guint i = 0; i < result->windows->len; i++)
        json_array_append_new(windows,
                              page_range(view, g_array_index(result->windows, ebs_window, i)));
    json_object_set_new(about, "labels", ebs_html_key_labels(view));
    add_gaps(add_list(about, "gaps"), view);
    add_threads(add_list(about, "threads"), part);
    add_list(about, "notices");
    add_list(about, "routine_notices");
    add_notices(about, result->warnings);
    add_notices(about, result->notices);
    return about;
}
