#include "analysis/weights.h"

#include <string.h>

#include "analysis/schedule/states.h"
#include "base/text.h"

static const char *const switch_events[] = {EBS_EVENT_SWITCHES, EBS_EVENT_OFF_CPU, EBS_EVENT_WALL,
                                            NULL};

/* What one thread ran on one CPU, and the samples that it is shared among. */
typedef struct {
    gint64 key;
    ebs_weight rest; /* the time that has not been given to a sample yet */
    uint64_t running_ns;
    uint32_t event; /* the one most like a clock, of those with samples here */
    uint64_t sampled;
    uint64_t visited;
} cpu_time;

typedef struct {
    const ebs_view *view;
    ebs_weight_visitor visit;
    void *context;
    uint32_t event;
    GHashTable *cpu_times; /* for `wall` only */
    int likeness[EBS_MAX_EVENTS];
} scan;

const char *ebs_switch_event(const char *event)
{
    const char *const *name = switch_events;
    while (*name && g_ascii_strcasecmp(*name, event) != 0)
        name++;
    return *name;
}

const char *ebs_stackless_name(ebs_span_kind state)
{
    static const char *const names[] = {
        [EBS_SPAN_RUNNING] = "[running, not sampled]",
        [EBS_SPAN_OUTSIDE] = "[running outside the mask]",
        [EBS_SPAN_WAITING] = "[no stack]",
        [EBS_SPAN_PREEMPTED] = "[no stack]",
        [EBS_SPAN_UNKNOWN] = "[records lost]",
    };
    return names[state];
}

uint32_t ebs_event_named(const ebs_setup *setup, const char *name)
{
    for (uint32_t id = 0; id < setup->events->len; id++)
        if (g_str_equal(g_array_index(setup->events, ebs_recorded_event, id).name, name))
            return id;
    return EBS_NONE;
}

uint32_t ebs_find_event(const ebs_setup *setup, const char *event)
{
    uint32_t found = ebs_event_named(setup, event);
    if (found != EBS_NONE)
        return found;
    for (uint32_t id = 0; id < setup->events->len; id++) {
        const ebs_recorded_event *each = &g_array_index(setup->events, ebs_recorded_event, id);
        if (g_ascii_strcasecmp(each->name, event) == 0)
            return id;
        if (found == EBS_NONE && each->requested && !g_ascii_strcasecmp(each->requested, event))
            found = id;
    }
    return found;
}

ebs_error *ebs_view_check_event(const ebs_view *view, const char *event)
{
    const ebs_result *result = view->result;
    if (ebs_switch_event(event)) {
        if (result->setup->has_switches)
            return NULL;
        return ebs_error_failed("%s has no context switches, which '%s' is made from; record "
                                "again without --no-switches",
                                result->path, event);
    }
    if (ebs_find_event(result->setup, event) != EBS_NONE)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        g_strv_builder_add(builder, ebs_result_event(result, id)->name);
    if (result->setup->has_switches)
        g_strv_builder_addv(builder, (const char **)switch_events);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *hint = ebs_text_suggest(event, (const char *const *)names);
    return ebs_error_usage("%s has no event '%s'; %s", result->path, event, hint);
}

ebs_error *ebs_view_check_switch_stacks(const ebs_view *view, const char *event)
{
    if (!ebs_switch_event(event) || view->result->setup->has_switch_stacks)
        return NULL;
    return ebs_error_failed("%s has no stacks at context switches, so '%s' cannot be split by "
                            "function; record with --switch-stacks, which needs root or "
                            "CAP_PERFMON (see 'ebs doctor')",
                            view->result->path, event);
}

static ebs_weight sample_weight(const ebs_sample *sample, uint64_t weight)
{
    return (ebs_weight){.time_ns = sample->time_ns,
                        .weight = weight,
                        .thread = sample->thread,
                        .stack = sample->stack,
                        .cpu = sample->cpu,
                        .leave = EBS_LEAVE_UNSEEN,
                        .state = EBS_SPAN_RUNNING};
}

static void visit_sample(void *context, const ebs_sample *sample)
{
    const scan *self = context;
    if (sample->event != self->event)
        return;
    ebs_weight weight = sample_weight(sample, sample->weight);
    self->visit(self->context, &weight);
}

static bool is_off_cpu(const ebs_span *span)
{
    return span->kind == EBS_SPAN_WAITING || span->kind == EBS_SPAN_PREEMPTED;
}

/* The part of the span that is in the view's range. */
static ebs_weight span_weight(const ebs_view *view, const ebs_span *span)
{
    int64_t start = MAX(span->start_ns, view->from_ns), end = MIN(span->end_ns, view->to_ns);
    ebs_weight weight = {.time_ns = start,
                         .weight = end > start ? (uint64_t)(end - start) : 0,
                         .thread = span->thread,
                         .stack = EBS_NONE,
                         .cpu = span->cpu,
                         .leave = EBS_LEAVE_UNSEEN,
                         .state = span->kind};
    if (is_off_cpu(span)) {
        weight.stack = span->stack;
        weight.leave =
            span->kind == EBS_SPAN_WAITING ? EBS_LEAVE_SYNCHRONIZATION : EBS_LEAVE_PREEMPTION;
    }
    return weight;
}

static void count_switch(void *context, const ebs_span *span)
{
    const scan *self = context;
    if (!ebs_span_is_switch(span) || span->start_ns < self->view->from_ns ||
        !ebs_view_has(self->view, span->thread, span->cpu))
        return;
    ebs_weight weight = span_weight(self->view, span);
    weight.weight = 1;
    self->visit(self->context, &weight);
}

static gint64 cpu_time_key(uint32_t thread, int32_t cpu)
{
    /* GLib hashes the low half alone, so both must show there. */
    return (gint64)thread * (EBS_MAX_CPUS + 1) + cpu + 1;
}

static cpu_time *find_cpu_time(const scan *self, uint32_t thread, int32_t cpu)
{
    gint64 key = cpu_time_key(thread, cpu);
    return g_hash_table_lookup(self->cpu_times, &key);
}

static void add_running_time(scan *self, const ebs_weight *weight)
{
    cpu_time *own = find_cpu_time(self, weight->thread, weight->cpu);
    if (!own) {
        own = g_new(cpu_time, 1);
        *own = (cpu_time){
            .key = cpu_time_key(weight->thread, weight->cpu), .rest = *weight, .event = EBS_NONE};
        g_hash_table_add(self->cpu_times, own);
    }
    own->running_ns += weight->weight;
    own->rest.weight = own->running_ns;
}

static void measure_span(void *context, const ebs_span *span)
{
    scan *self = context;
    if ((!self->cpu_times && !is_off_cpu(span)) ||
        !ebs_view_has(self->view, span->thread, span->cpu))
        return;
    ebs_weight weight = span_weight(self->view, span);
    if (weight.weight && span->kind == EBS_SPAN_RUNNING)
        add_running_time(self, &weight);
    else if (weight.weight)
        self->visit(self->context, &weight);
}

static void sum_sample(void *context, const ebs_sample *sample)
{
    const scan *self = context;
    cpu_time *own = find_cpu_time(self, sample->thread, sample->cpu);
    if (!own)
        return;
    if (own->event == EBS_NONE || self->likeness[sample->event] > self->likeness[own->event]) {
        own->event = sample->event;
        own->sampled = 0;
    }
    if (sample->event == own->event)
        own->sampled += sample->weight;
}

static void share_with_sample(void *context, const ebs_sample *sample)
{
    const scan *self = context;
    cpu_time *own = find_cpu_time(self, sample->thread, sample->cpu);
    if (!own || sample->event != own->event || !own->sampled)
        return;
    /* A clock that cannot see the kernel tells how much of the time its samples stand for. */
    const ebs_recorded_event *event = ebs_result_event(self->view->result, own->event);
    uint64_t shared = event->is_clock && !(event->kernel && event->user)
                          ? MIN(own->running_ns, own->sampled)
                          : own->running_ns;
    /* Rounds the running sum, not each share, so that the shares add up exactly. */
    own->visited += sample->weight;
    uint64_t rest = own->running_ns - (uint64_t)((__uint128_t)shared * own->visited / own->sampled);
    ebs_weight weight = sample_weight(sample, own->rest.weight - rest);
    own->rest.weight = rest;
    self->visit(self->context, &weight);
}

static int clock_likeness(const ebs_recorded_event *event)
{
    g_autofree char *name = g_ascii_strdown(event->name, -1);
    if (event->is_clock)
        return 3;
    if ((strstr(name, "cycles") || strstr(name, "clk_unhalted")) && !strstr(name, "stall"))
        return 2;
    return strstr(name, "inst") != NULL;
}

static void scan_wall(scan *self)
{
    const ebs_view *view = self->view;
    g_autoptr(GHashTable) cpu_times =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    self->cpu_times = cpu_times;
    for (uint32_t id = 0; id < view->result->setup->events->len; id++)
        self->likeness[id] =
            clock_likeness(ebs_result_event(view->result, id)) * EBS_MAX_EVENTS - (int)id;
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_CUT, measure_span,
                          self);
    ebs_view_scan_samples(view, sum_sample, self);
    ebs_view_scan_samples(view, share_with_sample, self);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cpu_times);
    for (void *each; g_hash_table_iter_next(&iterator, &each, NULL);)
        if (((cpu_time *)each)->rest.weight)
            self->visit(self->context, &((cpu_time *)each)->rest);
}

void ebs_view_scan_weights(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                           void *context)
{
    scan self = {.view = view, .visit = visit, .context = context};
    const char *name = ebs_switch_event(event);
    if (!name) {
        self.event = ebs_event_named(view->result->setup, event);
        if (self.event != EBS_NONE)
            ebs_view_scan_samples(view, visit_sample, &self);
    } else if (!view->result->setup->has_switches) {
        return;
    } else if (g_str_equal(name, EBS_EVENT_WALL)) {
        scan_wall(&self);
    } else {
        ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_CUT,
                              g_str_equal(name, EBS_EVENT_SWITCHES) ? count_switch : measure_span,
                              &self);
    }
}
