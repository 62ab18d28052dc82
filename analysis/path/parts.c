#include "analysis/path/parts.h"

#include "analysis/path/doubts.h"
#include "analysis/path/trace.h"
#include "analysis/running_times.h"
#include "base/search.h"

/* A path may change threads millions of times, so like parts are summed before they are visited. */
typedef struct {
    ebs_weight running;
    ebs_weight runnable;
    int64_t covered_ns; /* its spans have been seen up to here */
} thread_sums;

typedef struct {
    const ebs_view *view;
    ebs_weight_visitor visit;
    void *context;
    ebs_path *path;
    thread_sums *threads;
    ebs_running_times *running;
    ebs_path_doubts *doubts;
} scan;

static bool has_cpu(const ebs_view *view, int32_t cpu)
{
    return !view->cpus || (cpu >= 0 && view->cpus[cpu]);
}

static ebs_weight part_of(uint32_t thread, int32_t cpu, ebs_span_kind state, ebs_window time)
{
    return (ebs_weight){.time_ns = time.start_ns,
                        .weight = (uint64_t)(time.end_ns - time.start_ns),
                        .thread = thread,
                        .stack = EBS_NONE,
                        .cpu = cpu,
                        .state = state};
}

static void give(const scan *self, const ebs_weight *weight)
{
    if (!weight->weight || !has_cpu(self->view, weight->cpu))
        return;
    if (weight->state == EBS_SPAN_RUNNING) {
        ebs_running_times_add(self->running, weight);
        return;
    }
    ebs_path_doubts_add(self->doubts, weight);
    self->visit(self->context, weight);
}

static void add_to_sum(const scan *self, ebs_weight *sum, const ebs_span *span, int32_t cpu,
                       ebs_span_kind state, ebs_window time)
{
    const ebs_view_regions *regions = self->view->regions;
    if (sum->weight && sum->cpu == cpu &&
        ebs_view_regions_name(regions, span->thread, sum->time_ns) ==
            ebs_view_regions_name(regions, span->thread, time.start_ns)) {
        sum->weight += (uint64_t)(time.end_ns - time.start_ns);
        return;
    }
    give(self, sum);
    *sum = part_of(span->thread, cpu, state, time);
}

static bool calls_any(const ebs_result *result, uint32_t stack, const char *const *words)
{
    for (; stack != EBS_NONE && stack >= EBS_ROOT_COUNT;
         stack = ebs_result_stack(result, stack)->parent) {
        const ebs_frame *frame = ebs_result_frame(result, ebs_result_stack(result, stack)->frame);
        const ebs_function *function = ebs_result_function(result, frame->function);
        if (ebs_result_module(result, function->module)->kind != EBS_MODULE_KERNEL)
            break;
        for (const char *const *word = words; *word; word++)
            if (strstr(function->name, *word))
                return true;
    }
    return false;
}

/* Only stacks tell one interrupt from another. */
static ebs_span_kind kind_of_interrupt(const ebs_result *result, const ebs_span *span)
{
    static const char *const timer_wakes[] = {"hrtimer_wakeup", "process_timeout", NULL};
    if (calls_any(result, span->waker_stack, timer_wakes) ||
        calls_any(result, span->stack, (const char *const[]){"nanosleep", NULL}))
        return EBS_SPAN_FOR_TIMER;
    if (calls_any(result, span->stack, (const char *const[]){"io_schedule", NULL}))
        return EBS_SPAN_FOR_DEVICE;
    return EBS_SPAN_FOR_INTERRUPT;
}

static ebs_span_kind kind_of_wait(const ebs_result *result, const ebs_span *span)
{
    if (span->waker == EBS_NONE)
        return EBS_SPAN_FOR_UNKNOWN;
    return span->waker == EBS_WOKEN_BY_INTERRUPT ? kind_of_interrupt(result, span)
                                                 : EBS_SPAN_FOR_OTHER;
}

static void add_part(const scan *self, const ebs_span *span, ebs_window time)
{
    thread_sums *sums = &self->threads[span->thread];
    if (span->kind == EBS_SPAN_RUNNING) {
        add_to_sum(self, &sums->running, span, span->cpu, EBS_SPAN_RUNNING, time);
        return;
    }
    int64_t runnable_ns = span->kind == EBS_SPAN_PREEMPTED ? time.start_ns : time.end_ns;
    if (span->kind == EBS_SPAN_WAITING && span->woken_ns != EBS_NO_TIME)
        runnable_ns = CLAMP(span->woken_ns, time.start_ns, time.end_ns);
    if (runnable_ns < time.end_ns)
        add_to_sum(self, &sums->runnable, span,
                   span->resumed_cpu >= 0 ? span->resumed_cpu : span->cpu, EBS_SPAN_FOR_CPU,
                   (ebs_window){runnable_ns, time.end_ns});
    if (runnable_ns == time.start_ns)
        return;
    ebs_weight weight =
        part_of(span->thread, span->cpu, span->kind, (ebs_window){time.start_ns, runnable_ns});
    weight.span = span;
    if (span->kind == EBS_SPAN_WAITING) {
        weight.state = kind_of_wait(self->view->result, span);
        weight.stack = span->stack;
        weight.leave = EBS_LEAVE_SYNCHRONIZATION;
    }
    give(self, &weight);
}

/* Time on the path that no span covers: the last of an exit, or before a thread was found. */
static void add_unrecorded(const scan *self, uint32_t thread, ebs_window time)
{
    const GArray *all = self->view->result->windows;
    const ebs_window *windows = (const ebs_window *)all->data;
    for (size_t i = EBS_COUNT_LEADING(k, all->len, windows[k].end_ns <= time.start_ns);
         i < all->len && windows[i].start_ns < time.end_ns; i++) {
        ebs_window on = {MAX(windows[i].start_ns, time.start_ns),
                         MIN(windows[i].end_ns, time.end_ns)};
        ebs_weight weight = part_of(thread, -1, EBS_SPAN_UNRECORDED, on);
        give(self, &weight);
    }
}

/* Takes the path on this thread up to `end_ns` as part of `span`, which may be NULL. */
static void cover(const scan *self, uint32_t thread, const ebs_span *span, int64_t end_ns)
{
    int64_t *covered_ns = &self->threads[thread].covered_ns;
    while (*covered_ns < end_ns) {
        ebs_window time = ebs_path_after(self->path, thread, *covered_ns);
        time = (ebs_window){MAX(time.start_ns, *covered_ns), MIN(time.end_ns, end_ns)};
        if (time.start_ns < time.end_ns) {
            int64_t change_ns = ebs_view_regions_until(self->view->regions, thread, time.start_ns);
            time.end_ns = MIN(time.end_ns, change_ns);
        }
        *covered_ns = time.end_ns;
        if (time.start_ns >= time.end_ns)
            break;
        if (span)
            add_part(self, span, time);
        else
            add_unrecorded(self, thread, time);
    }
}

static void see_span(void *context, const ebs_span *span)
{
    const scan *self = context;
    if (self->threads[span->thread].covered_ns < span->start_ns)
        cover(self, span->thread, NULL, span->start_ns);
    cover(self, span->thread, span, span->end_ns);
}

typedef struct {
    const scan *scan;
    ebs_sample_visitor visit;
    void *context;
} sample_scan;

static void visit_if_on_path(void *context, const ebs_sample *sample)
{
    const sample_scan *self = context;
    if (ebs_path_after(self->scan->path, sample->thread, sample->time_ns).start_ns <=
        sample->time_ns)
        self->visit(self->context, sample);
}

static void scan_samples_on_path(void *context, ebs_sample_visitor visit, void *visit_context)
{
    const scan *self = context;
    ebs_path_rewind(self->path);
    ebs_result_scan_samples(self->view->result, self->view->from_ns, self->view->to_ns,
                            visit_if_on_path, &(sample_scan){self, visit, visit_context});
}

static void give_running(void *context, const ebs_weight *weight)
{
    const scan *self = context;
    ebs_path_doubts_add(self->doubts, weight);
    self->visit(self->context, weight);
}

void ebs_scan_critical_path(const ebs_view *view, ebs_weight_visitor visit, void *context)
{
    ebs_result *result = view->result;
    g_autoptr(ebs_path) path = ebs_trace_critical_path(view);
    g_autofree thread_sums *threads = g_new0(thread_sums, result->threads->len + 1);
    g_autoptr(ebs_running_times) running = ebs_running_times_new(view);
    g_autoptr(ebs_path_doubts) doubts = ebs_path_doubts_new(result);
    scan self = {view, visit, context, path, threads, running, doubts};
    ebs_path_rewind(path);
    ebs_result_scan_spans(result, view->from_ns, view->to_ns, EBS_SPANS_CUT, see_span, &self);
    for (uint32_t id = 0; id < result->threads->len; id++) {
        cover(&self, id, NULL, INT64_MAX);
        give(&self, &threads[id].running);
        give(&self, &threads[id].runnable);
    }
    ebs_running_times_share(running, scan_samples_on_path, &self, give_running, &self);
    ebs_path_doubts_say(doubts, result->warnings);
}
