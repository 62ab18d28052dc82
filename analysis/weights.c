#include "analysis/weights.h"

#include "analysis/running_times.h"
#include "analysis/schedule/states.h"

typedef struct {
    const ebs_view *view;
    ebs_weight_visitor visit;
    void *context;
    uint32_t event;
    ebs_running_times *running; /* for `wall` only */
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

static void measure_span(void *context, const ebs_span *span)
{
    scan *self = context;
    if ((!self->running && !is_off_cpu(span)) || !ebs_view_has(self->view, span->thread, span->cpu))
        return;
    ebs_weight weight = span_weight(self->view, span);
    if (weight.weight && span->kind == EBS_SPAN_RUNNING)
        ebs_running_times_add(self->running, &weight);
    else if (weight.weight)
        self->visit(self->context, &weight);
}

static void scan_selected(void *view, ebs_sample_visitor visit, void *context)
{
    ebs_view_scan_samples(view, visit, context);
}

void ebs_scan_wall(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    g_autoptr(ebs_running_times) running = ebs_running_times_new(view);
    scan self = {.view = view, .visit = visit, .context = context, .running = running};
    ebs_view_scan_spans(view, measure_span, &self);
    ebs_running_times_share(running, scan_selected, (void *)view, visit, context);
}

void ebs_scan_sampled(const ebs_view *view, uint32_t event, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context, .event = event};
    ebs_view_scan_samples(view, visit_sample, &self);
}

void ebs_scan_switches(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context};
    ebs_view_scan_spans(view, count_switch, &self);
}

void ebs_scan_off_cpu(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    scan self = {.view = view, .visit = visit, .context = context};
    ebs_view_scan_spans(view, measure_span, &self);
}
