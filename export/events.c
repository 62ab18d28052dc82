#include "export/events.h"

#include "analysis/schedule/caveats.h"

enum {
    MAX_SUMS = 200000
};

static const ebs_recorded_event *recorded_event(const ebs_setup *setup, uint32_t id)
{
    return &g_array_index(setup->events, ebs_recorded_event, id);
}

static void add_event(GArray *events, const ebs_recorded_event *recorded)
{
    for (guint i = 0; i < events->len; i++)
        if (g_str_equal(g_array_index(events, ebs_export_event, i).name, recorded->name))
            return;
    ebs_export_event event = {recorded->name, recorded->is_clock};
    g_array_append_val(events, event);
}

/* An event of that very name comes before one that stood in for it in another result. */
static ebs_error *add_named_event(const ebs_export_request *request, GArray *events)
{
    const ebs_measure *derived = ebs_derived_measure(request->event);
    const ebs_recorded_event *best = NULL;
    for (size_t i = 0; i < ebs_selection_count(request->selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(request->selection, i);
        if (derived && ebs_has_measure(setup, derived->name)) {
            ebs_export_event event = {derived->name, derived->is_time};
            g_array_append_val(events, event);
            return NULL;
        }
        uint32_t id = derived ? EBS_NONE : ebs_find_event(setup, request->event);
        if (id != EBS_NONE && (!best || ebs_has_measure(setup, request->event)))
            best = recorded_event(setup, id);
    }
    if (best) {
        add_event(events, best);
        return NULL;
    }
    return ebs_check_measure(ebs_selection_setup(request->selection, 0),
                             ebs_selection_path(request->selection, 0), request->event);
}

ebs_error *ebs_export_events(const ebs_export_request *request, GArray **events)
{
    *events = g_array_new(FALSE, FALSE, sizeof(ebs_export_event));
    if (request->event)
        EBS_TRY(add_named_event(request, *events));
    for (size_t i = 0; !request->event && i < ebs_selection_count(request->selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(request->selection, i);
        for (uint32_t id = 0; id < setup->events->len; id++)
            add_event(*events, recorded_event(setup, id));
    }
    return NULL;
}

ebs_error *ebs_export_stack_events(const ebs_export_request *request, GArray **events,
                                   ebs_notices *notices)
{
    EBS_TRY(ebs_export_events(request, events));
    if ((*events)->len == 0)
        return ebs_error_failed("%s has no sampled event; give --event wall, off-cpu or switches, "
                                "or use --format perfetto or sqlite",
                                ebs_selection_path(request->selection, 0));
    if (ebs_derived_measure(request->event))
        ebs_note_stackless_waits(request->selection, notices);
    return NULL;
}

ebs_error *ebs_export_sampled_events(const ebs_export_request *request, GArray **events)
{
    if (ebs_derived_measure(request->event))
        return ebs_error_usage("'%s' has no samples, and this format holds the context switches "
                               "anyway; leave out --event, or use --format pprof or folded",
                               request->event);
    return ebs_export_events(request, events);
}

ebs_error *ebs_export_only_samples(const ebs_export_request *request, GArray **events)
{
    if (ebs_derived_measure(request->event))
        return ebs_error_usage("'%s' has no samples, which are all that this format holds; leave "
                               "out --event, or use --format pprof or folded",
                               request->event);
    EBS_TRY(ebs_export_events(request, events));
    if ((*events)->len == 0)
        return ebs_error_failed("%s has no sampled event; use --format perfetto or sqlite",
                                ebs_selection_path(request->selection, 0));
    return NULL;
}

typedef struct {
    uint32_t thread;
    uint32_t stack;
    ebs_span_kind state;
    uint64_t weight;
} sum;

typedef struct {
    sum *sums; /* MAX_SUMS of them, in order of first sight */
    GHashTable *index;
    ebs_weight_visitor visit;
    void *context;
} summer;

static guint hash_sum(const void *key)
{
    const sum *entry = key;
    return entry->thread * 2654435761U + entry->stack;
}

static gboolean same_sum(const void *first, const void *second)
{
    const sum *a = first, *b = second;
    return a->thread == b->thread && a->stack == b->stack && a->state == b->state;
}

static void flush_sums(void *context)
{
    summer *self = context;
    for (guint i = 0; i < g_hash_table_size(self->index); i++)
        self->visit(self->context, &(ebs_weight){.weight = self->sums[i].weight,
                                                 .thread = self->sums[i].thread,
                                                 .stack = self->sums[i].stack,
                                                 .state = self->sums[i].state});
    g_hash_table_remove_all(self->index);
}

static void add_weight(void *context, const ebs_weight *weight)
{
    summer *self = context;
    sum *next = &self->sums[g_hash_table_size(self->index)];
    *next = (sum){weight->thread, weight->stack, weight->state, weight->weight};
    sum *known = g_hash_table_lookup(self->index, next);
    if (known)
        known->weight += weight->weight;
    else if (weight->weight)
        g_hash_table_add(self->index, next);
    if (g_hash_table_size(self->index) == MAX_SUMS)
        flush_sums(self);
}

void ebs_export_sum(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                    void *context)
{
    g_autofree sum *sums = g_new(sum, MAX_SUMS);
    g_autoptr(GHashTable) index = g_hash_table_new(hash_sum, same_sum);
    summer self = {sums, index, visit, context};
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, flush_sums, &self);
    ebs_view_scan_weights(view, event, add_weight, &self);
    flush_sums(&self);
}

bool ebs_export_clip(const ebs_view *view, const ebs_span *span, ebs_span *clipped)
{
    *clipped = *span;
    clipped->start_ns = MAX(span->start_ns, view->from_ns);
    clipped->end_ns = MIN(span->end_ns, view->to_ns);
    bool on_cpu = span->kind == EBS_SPAN_RUNNING || span->kind == EBS_SPAN_OUTSIDE;
    if (on_cpu ? span->end_ns >= view->to_ns : span->start_ns < view->from_ns) {
        clipped->leave = EBS_LEAVE_UNSEEN;
        clipped->next_thread = EBS_NONE;
    }
    if (span->woken_ns >= view->to_ns) {
        clipped->woken_ns = EBS_NO_TIME;
        clipped->waker = EBS_NONE;
    }
    if (span->end_ns >= view->to_ns)
        clipped->resumed_cpu = -1;
    return (span->end_ns > view->from_ns || span->start_ns >= view->from_ns) &&
           ebs_view_has(view, span->thread, span->cpu);
}
