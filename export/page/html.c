/* The page: which events it has, and the order of its parts. */
#include "analysis/profile/profile_events.h"
#include "analysis/profile/tree_size.h"
#include "base/each.h"
#include "base/units.h"
#include "export/page/html_page.h"

enum {
    USUAL_DETAIL = 2000000
};

/* Every event that some result can answer for, the sampled ones first. */
static ebs_error *list_events(const ebs_export_request *request, GArray **events)
{
    ebs_export_request all = {.selection = request->selection, .locator = request->locator};
    EBS_TRY(ebs_export_events(&all, events));
    bool switched = false;
    for (size_t i = 0; i < ebs_selection_count(request->selection); i++)
        switched |= ebs_selection_setup(request->selection, i)->has_switches;
    for (const ebs_measure *derived = ebs_measures; switched && derived->name; derived++)
        if (derived->on_page)
            g_array_append_val(*events, ((ebs_export_event){derived->name, derived->is_time}));
    return NULL;
}

static json_t *describe_events(const GArray *events)
{
    json_t *list = json_array();
    EBS_EACH(const ebs_export_event, event, events) {
        json_array_append_new(list, json_pack("{so sb sb}", "name", ebs_html_text(event->name),
                                              "is_time", event->is_time, "is_sampled",
                                              !ebs_derived_measure(event->name)));
    }
    return list;
}

static json_t *describe_ratios(const ebs_selection *selection, ebs_notices *notices)
{
    json_t *list = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        const ebs_recorded_event *events = (const void *)setup->events->data;
        EBS_EACH(const ebs_ratio, ratio, setup->ratios) {
            const char *of = events[ratio->of].name, *per = events[ratio->per].name;
            if (!g_hash_table_add(seen, ratio->name))
                continue;
            if (ebs_events_are_mixed(selection, 0, of, per))
                ebs_notice(notices,
                           "%s is left out, since some results have only one of its events",
                           ratio->name);
            else
                json_array_append_new(
                    list, json_pack("{so so so}", "name", ebs_html_text(ratio->name), "of",
                                    ebs_html_text(of), "per", ebs_html_text(per)));
        }
    }
    return list;
}

/* While it has every span and sample, the page works these out for whatever time is selected. */
static bool has_derived_weights(const ebs_export_request *request, const ebs_html_detail *detail)
{
    return detail->thinned || request->stack_filter;
}

static json_t *describe_page(const ebs_export_request *request, const GArray *events,
                             const char *first_event, const ebs_html_detail *detail,
                             ebs_notices *notices)
{
    json_t *ratios = describe_ratios(request->selection, notices), *texts = json_array();
    const ebs_notices *lists[] = {notices, ebs_locator_notices(request->locator)};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
        for (guint i = 0; i < lists[list]->len; i++)
            json_array_append_new(texts, ebs_html_text(lists[list]->pdata[i]));
    const ebs_setup *origin = ebs_selection_origin(request->selection);
    return json_pack("{s{sI sI si} so so so sb sb so so}", "origin", "seconds",
                     (json_int_t)(origin->start_realtime_ns / EBS_SECOND), "ns",
                     (json_int_t)(origin->start_realtime_ns % EBS_SECOND), "utc_offset_s",
                     origin->utc_offset_s, "events", describe_events(events), "ratios", ratios,
                     "event", ebs_html_text(first_event), "thinned", detail->thinned,
                     "has_derived_weights", has_derived_weights(request, detail), "keys",
                     ebs_html_keys(request->selection), "notices", texts);
}

static ebs_error *write_results(const ebs_export_request *request, const GArray *events,
                                const ebs_html_detail *detail, FILE *out, ebs_notices *notices)
{
    g_autoptr(ebs_html_stacks) stacks = ebs_html_stacks_new(out, request);
    g_autoptr(ebs_html_table) spans = ebs_html_span_table(out);
    g_autoptr(ebs_html_table) regions = ebs_html_region_table(out);
    g_autoptr(GPtrArray) weights =
        g_ptr_array_new_with_free_func((GDestroyNotify)ebs_html_table_free);
    for (guint i = 0; i < events->len; i++)
        g_ptr_array_add(weights, ebs_html_weight_table(out, i));
    ebs_html_result part = {.stacks = stacks};
    for (; part.index < ebs_selection_count(request->selection) && !ferror(out); part.index++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, part.index, &view));
        part.view = view;
        ebs_html_stacks_use(stacks, view->result);
        ebs_html_add_spans(spans, &part, detail);
        for (guint i = 0; i < events->len; i++) {
            const char *event = g_array_index(events, ebs_export_event, i).name;
            if (!ebs_derived_measure(event) || has_derived_weights(request, detail))
                ebs_html_add_weights(weights->pdata[i], &part, event, detail);
        }
        ebs_html_add_regions(regions, &part, out, notices);
        ebs_html_put_json(out, "result", ebs_html_describe(&part));
        part.first_thread += view->result->threads->len;
    }
    return NULL;
}

/* The page holds one call tree for all threads. */
static ebs_error *check_size(const ebs_export_request *request, const GArray *events)
{
    enum {
        NODE_BYTES = 100
    };
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < events->len; i++)
        g_ptr_array_add(names, (char *)g_array_index(events, ebs_export_event, i).name);
    ebs_query query = {.keys = EBS_BY_FUNCTION,
                       .shape = EBS_TOP_DOWN,
                       .locator = request->locator,
                       .filter = request->stack_filter,
                       .inlining = EBS_INLINED_FRAMES};
    return ebs_check_tree_size(request->selection, &query, names, NODE_BYTES);
}

ebs_error *ebs_export_html(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    g_autoptr(GArray) asked = NULL, events = NULL;
    EBS_TRY(ebs_export_events(request, &asked));
    EBS_TRY(list_events(request, &events));
    EBS_TRY(check_size(request, events));
    ebs_html_detail detail;
    EBS_TRY(ebs_html_choose_detail(request->selection, request->most_detail ?: USUAL_DETAIL,
                                   &detail, notices));

    if (request->stack_filter)
        ebs_notice(notices, "the page's profiles are what %s leaves; its timeline is whole",
                   ebs_stack_filter_describe(request->stack_filter));
    ebs_html_begin_document(out);
    EBS_TRY(write_results(request, events, &detail, out, notices));
    ebs_quality_doubts(request->quality, EBS_SHOWS_INCOMPLETE | EBS_SHOWS_LOSSES, notices);
    const char *first =
        asked->len ? g_array_index(asked, ebs_export_event, 0).name : EBS_EVENT_WALL;
    /* Last, so that the page can tell when it was cut short. */
    ebs_html_put_json(out, "page", describe_page(request, events, first, &detail, notices));
    ebs_html_end_document(out);
    return NULL;
}
