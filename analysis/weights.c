#include "analysis/weights.h"

#include <string.h>

#include "analysis/schedule/states.h"
#include "result/segments.h"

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

static void visit_sample(void *context, const ebs_sample *sample)
{
    const scan *self = context;
    if (sample->event != self->event)
        return;
    ebs_weight weight = ebs_sample_weight(sample, sample->weight);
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
                         .state = span->kind,
                         .span = span};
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
        own->rest.span = NULL;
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
    ebs_weight weight = ebs_sample_weight(sample, own->rest.weight - rest);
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

void ebs_scan_wall(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    scan *self = &(scan){.view = view, .visit = visit, .context = context};
    g_autoptr(GHashTable) cpu_times =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    self->cpu_times = cpu_times;
    for (uint32_t id = 0; id < view->result->setup->events->len; id++)
        self->likeness[id] =
            clock_likeness(ebs_result_event(view->result, id)) * EBS_MAX_EVENTS - (int)id;
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_CUT, measure_span,
                          self);
    bool passed_over = ebs_result_pass_over_stacks(view->result, true);
    ebs_view_scan_samples(view, sum_sample, self);
    ebs_result_pass_over_stacks(view->result, passed_over);
    ebs_view_scan_samples(view, share_with_sample, self);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cpu_times);
    for (void *each; g_hash_table_iter_next(&iterator, &each, NULL);)
        if (((cpu_time *)each)->rest.weight)
            self->visit(self->context, &((cpu_time *)each)->rest);
}

void ebs_scan_sampled(const ebs_view *view, uint32_t event, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context, .event = event};
    ebs_view_scan_samples(view, visit_sample, &self);
}

void ebs_scan_switches(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context};
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_CUT, count_switch,
                          &self);
}

void ebs_scan_off_cpu(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context};
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, EBS_SPANS_CUT, measure_span,
                          &self);
}
