/* The page: which events it has, and the order of its parts. */
#include "analysis/profile/nameless.h"
#include "analysis/profile/tree_size.h"
#include "analysis/schedule/caveats.h"
#include "base/each.h"
#include "base/units.h"
#include "export/page/html_analyses.h"

enum {
    USUAL_DETAIL = 2000000
};

static bool offers(const ebs_export_request *request, const ebs_measure *derived)
{
    size_t count = ebs_selection_count(request->selection);
    for (size_t i = 0; i < count; i++) {
        const ebs_setup *setup = ebs_selection_setup(request->selection, i);
        /* A critical path ends where wakers are not known, as at the edge of a rank. It also
         * runs through threads that the filters leave out. */
        bool tells =
            derived->on_page || !derived->from_switches ||
            (count == 1 && setup->has_wakers && !ebs_selection_chooses_threads(request->selection));
        if (ebs_has_measure(setup, derived->name) &&
            (tells || derived == ebs_derived_measure(request->event)))
            return true;
    }
    return false;
}

/* Every event that some result can answer for, the sampled ones first. */
static ebs_error *list_events(const ebs_export_request *request, GArray **events)
{
    ebs_export_request all = {.selection = request->selection, .locator = request->locator};
    EBS_TRY(ebs_export_events(&all, events));
    for (const ebs_measure *derived = ebs_measures; derived->name; derived++)
        if (offers(request, derived))
            g_array_append_val(*events, ((ebs_export_event){derived->name, derived->is_time}));
    return NULL;
}

static bool has_stacks(const ebs_selection *selection, const char *event)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        g_autoptr(ebs_error) lacking = ebs_check_measure_stacks(setup, "", event);
        if (lacking && ebs_has_measure(setup, event))
            return false;
    }
    return true;
}

static json_t *describe_events(const ebs_selection *selection, const GArray *events)
{
    json_t *list = json_array();
    EBS_EACH(const ebs_export_event, event, events) {
        const ebs_measure *derived = ebs_derived_measure(event->name);
        json_array_append_new(list,
                              json_pack("{so sb sb sb sb}", "name", ebs_html_text(event->name),
                                        "has_stacks", has_stacks(selection, event->name), "is_time",
                                        event->is_time, "is_sampled", !derived, "from_switches",
                                        derived && derived->from_switches));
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
    json_t *metrics = ebs_html_metrics(request->selection, notices), *texts = json_array();
    const ebs_notices *lists[] = {notices, ebs_locator_notices(request->locator)};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
        for (guint i = 0; i < lists[list]->len; i++)
            json_array_append_new(texts, ebs_html_text(lists[list]->pdata[i]));
    const ebs_setup *origin = ebs_selection_origin(request->selection);
    return json_pack("{s{sI sI si} so so so sb sb so so}", "origin", "seconds",
                     (json_int_t)(origin->start_realtime_ns / EBS_SECOND), "ns",
                     (json_int_t)(origin->start_realtime_ns % EBS_SECOND), "utc_offset_s",
                     origin->utc_offset_s, "events", describe_events(request->selection, events),
                     "metrics", metrics, "event", ebs_html_text(first_event), "thinned",
                     detail->thinned, "has_derived_weights", has_derived_weights(request, detail),
                     "keys", ebs_html_keys(request->selection), "notices", texts);
}

/* The warnings from `first_doubt` on are about the path. Unless it was asked for, the page gives
 * them only while it draws the path. */
static void put_path(const ebs_export_request *request, const ebs_html_result *part,
                     const ebs_html_detail *detail, guint first_doubt, FILE *out)
{
    ebs_html_put_path(out, part, detail);
    if (ebs_derived_measure(request->event) == ebs_derived_measure(EBS_EVENT_CRITICAL_PATH))
        return;
    ebs_notices *warnings = part->view->result->warnings;
    for (guint i = first_doubt; i < warnings->len; i++)
        ebs_html_put_json(out, "path-doubt", ebs_html_text(warnings->pdata[i]));
    g_ptr_array_set_size(warnings, (int)first_doubt);
}

static ebs_error *write_results(const ebs_export_request *request, const GArray *events,
                                const ebs_html_detail *detail, FILE *out, ebs_notices *notices)
{
    g_autoptr(ebs_html_stacks) stacks = ebs_html_stacks_new(out, request);
    g_autoptr(ebs_html_table) spans = ebs_html_span_table(out);
    g_autoptr(ebs_html_table) regions = ebs_html_region_table(out);
    g_autoptr(ebs_html_table) history = ebs_html_history_table(out);
    g_autoptr(GPtrArray) weights =
        g_ptr_array_new_with_free_func((GDestroyNotify)ebs_html_table_free);
    for (guint i = 0; i < events->len; i++)
        g_ptr_array_add(weights, ebs_html_weight_table(out, i));
    g_autoptr(ebs_html_groups) groups = NULL;
    EBS_TRY(ebs_html_groups_new(out, request, events, &groups));
    ebs_html_result part = {.stacks = stacks};
    ebs_caveats caveats = {0};
    for (; part.index < ebs_selection_count(request->selection) && !ferror(out); part.index++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, part.index, &view));
        part.view = view;
        ebs_html_stacks_use(stacks, view->result);
        ebs_html_add_spans(spans, &part, detail);
        for (guint i = 0; i < events->len; i++) {
            const char *event = g_array_index(events, ebs_export_event, i).name;
            const ebs_measure *derived = ebs_derived_measure(event);
            guint warnings = view->result->warnings->len;
            if (!derived || !derived->on_page || has_derived_weights(request, detail))
                ebs_html_add_weights(weights->pdata[i], &part, event, detail);
            if (g_str_equal(event, EBS_EVENT_CRITICAL_PATH))
                put_path(request, &part, detail, warnings, out);
        }
        ebs_html_add_history(history, &part);
        ebs_html_add_regions(regions, &part, out, notices);
        ebs_html_put_json(out, "result", ebs_html_describe(&part));
        if (!part.index) { /* `annotate` and `sharing` too read one result */
            ebs_html_put_listings(out, request, view, events);
            ebs_html_put_sharing(out, request, view);
        }
        ebs_caveats_add(&caveats, part.index, view);
        ebs_html_add_groups(groups, &part);
        part.first_thread += view->result->threads->len;
    }
    /* The page draws pauses and losses, so of the caveats only stolen time needs words. */
    ebs_caveats_explain(&(ebs_caveats){.most_stolen_ns = caveats.most_stolen_ns},
                        request->selection, notices);
    return ebs_html_put_branches(out, request);
}

static ebs_error *note_nameless_module(const ebs_export_request *request, const char *event,
                                       ebs_notices *notices)
{
    if (ebs_derived_measure(event))
        return NULL;
    ebs_query query = {.keys = EBS_BY_FUNCTION,
                       .event = event,
                       .locator = request->locator,
                       .filter = request->stack_filter};
    g_autoptr(ebs_profile) profile = NULL;
    EBS_TRY(ebs_profile_new(request->selection, &query, &profile));
    ebs_note_nameless_module(profile, notices);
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
    const char *first =
        asked->len ? g_array_index(asked, ebs_export_event, 0).name : EBS_EVENT_WALL;
    EBS_TRY(note_nameless_module(request, first, notices));
    ebs_html_begin_document(out);
    EBS_TRY(write_results(request, events, &detail, out, notices));
    ebs_quality_doubts(request->quality, EBS_SHOWS_INCOMPLETE | EBS_SHOWS_LOSSES, notices);
    /* Last, so that the page can tell when it was cut short. */
    ebs_html_put_json(out, "page", describe_page(request, events, first, &detail, notices));
    ebs_html_end_document(out);
    return NULL;
}
