/* The page of `ebs diff`, for viewer/comparison.js. */
#include <math.h>

#include "base/each.h"
#include "export/comparison.h"
#include "export/page/html_analyses.h"

/* JSON has no NaN. */
static json_t *figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *describe_row(const char *function, const char *module, double before, double after,
                            double p, bool significant)
{
    return json_pack("{so so so so so sb}", "function", ebs_html_text(function), "module",
                     ebs_html_text(module ?: ""), "before", figure(before), "after", figure(after),
                     "p", figure(p), "significant", significant);
}

static json_t *describe_tree(const ebs_comparison *comparison, const char *event)
{
    json_t *nodes = json_array(), *functions = json_array();
    g_autoptr(GArray) frames = ebs_comparison_tree(comparison, event);
    g_autoptr(ebs_labels) labels = ebs_labels_new();
    EBS_EACH(const ebs_tree_frame, frame, frames) {
        ebs_label label = EBS_BLANK_LABEL;
        label.text[EBS_LABEL_FUNCTION] = json_array_size(nodes) ? frame->function : "[all]";
        label.text[EBS_LABEL_MODULE] = frame->module;
        uint32_t id = ebs_labels_intern(labels, &label);
        if (id == json_array_size(functions))
            json_array_append_new(functions,
                                  json_pack("{so so ss}", "name",
                                            ebs_html_text(label.text[EBS_LABEL_FUNCTION]), "module",
                                            ebs_html_text(frame->module ?: ""), "kind",
                                            frame->module ? "user" : "marker"));
        json_array_append_new(
            nodes, json_pack("[iioob]", json_array_size(nodes) ? (int)frame->parent : -1, id,
                             figure(frame->weights[0]), figure(frame->weights[1]), frame->changed));
    }
    return json_pack("{so so}", "functions", functions, "nodes", nodes);
}

static json_t *describe_event(const ebs_comparison *comparison, uint32_t index)
{
    const ebs_runs *runs = comparison->runs;
    const char *event = runs->events->pdata[index];
    json_t *rows = json_array();
    bool is_time = false;
    EBS_EACH(const ebs_diff_row, row, comparison->diff->rows) {
        if (row->event != index)
            continue;
        is_time = row->is_clock;
        json_array_append_new(rows, describe_row(row->function, row->module, row->before,
                                                 row->after, row->p, row->significant));
    }
    bool has_stacks = !g_str_equal(event, EBS_EVENT_ELAPSED);
    return json_pack("{so sb sb so so}", "name", ebs_html_text(event), "is_time", is_time,
                     "by_total", has_stacks && ebs_runs_by_total(runs, event), "rows", rows, "tree",
                     has_stacks ? describe_tree(comparison, event) : json_null());
}

static void add_metrics(json_t *events, const GArray *changes)
{
    json_t *rows = NULL;
    const ebs_series_metric *metric = NULL;
    EBS_EACH(const ebs_metric_change, row, changes) {
        if (row->metric != metric) {
            metric = row->metric;
            rows = json_array();
            json_array_append_new(events,
                                  json_pack("{so so so}", "name", ebs_html_text(metric->name),
                                            "unit", ebs_html_text(metric->unit), "rows", rows));
        }
        json_array_append_new(rows, describe_row(row->function, row->module, row->before.value,
                                                 row->after.value, row->p, row->significant));
    }
}

ebs_error *ebs_export_html_comparison(const ebs_export_request *request, FILE *out,
                                      ebs_notices *notices)
{
    const ebs_comparison *comparison = request->comparison;
    const ebs_runs *runs = comparison->runs;
    json_t *events = json_array(), *said = ebs_html_texts(notices);
    for (uint32_t i = 0; i < runs->events->len; i++)
        json_array_append_new(events, describe_event(comparison, i));
    add_metrics(events, comparison->diff->metrics);
    if (comparison->note)
        json_array_append_new(said, ebs_html_text(comparison->note));
    ebs_html_begin_document(out);
    ebs_html_put_json(out, "comparison",
                      json_pack("{so s[ii] s[oo] so so}", "title", ebs_html_text(comparison->title),
                                "runs", runs->runs[0]->len, runs->runs[1]->len, "elapsed",
                                figure(ebs_runs_mean_elapsed(runs, 0)),
                                figure(ebs_runs_mean_elapsed(runs, 1)), "notices", said, "events",
                                events));
    ebs_html_end_document(out);
    return NULL;
}
