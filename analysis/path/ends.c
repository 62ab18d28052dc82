#include "analysis/path/ends.h"

#include "analysis/region_lengths.h"
#include "base/each.h"
#include "base/units.h"
#include "result/segments.h"
#include "result/spans.h"

/* A killed thread may have to wait for a CPU, and to free its process's memory. */
#define LONGEST_TO_DIE_NS (250 * EBS_MS)

typedef struct {
    const ebs_view *view;
    int64_t time_ns;
    uint32_t best;
    int64_t active_ns; /* when the best one last ran or could */
    uint32_t active;   /* the threads that could run at `time_ns` */
} choice;

static void consider(choice *self, uint32_t thread, int64_t active_ns)
{
    if (self->best == EBS_NONE || active_ns > self->active_ns ||
        (active_ns == self->active_ns && thread < self->best)) {
        self->best = thread;
        self->active_ns = active_ns;
    }
}

static void consider_span(void *context, const ebs_span *span)
{
    choice *self = context;
    if (!self->view->threads[span->thread] || span->end_ns < self->time_ns)
        return;
    bool waits = span->kind == EBS_SPAN_WAITING &&
                 (span->woken_ns == EBS_NO_TIME || span->woken_ns > self->time_ns);
    self->active += !waits;
    consider(self, span->thread, waits ? span->start_ns : self->time_ns);
}

/* The last selected thread to have done anything by `time_ns`; of several, the oldest. */
static choice choose_thread(const ebs_view *view, int64_t time_ns, bool only_ended)
{
    ebs_result *result = view->result;
    choice self = {view, time_ns, .best = EBS_NONE};
    EBS_EACH(const ebs_thread, thread, result->threads)
        if (view->threads[thread->id] && thread->end_ns != EBS_NO_TIME && thread->end_ns <= time_ns)
            consider(&self, thread->id, thread->end_ns);
    if (only_ended && self.best != EBS_NONE)
        return self;
    bool passed_over = ebs_result_pass_over_stacks(result, true);
    ebs_result_scan_spans(result, time_ns, time_ns, EBS_SPANS_CUT, consider_span, &self);
    ebs_result_pass_over_stacks(result, passed_over);
    return self;
}

static bool has_only_ended_threads(const ebs_view *view, int64_t time_ns)
{
    EBS_EACH(const ebs_thread, thread, view->result->threads)
        if (view->threads[thread->id] &&
            (thread->end_ns == EBS_NO_TIME || thread->end_ns > time_ns))
            return false;
    return true;
}

static bool selects_all_threads(const ebs_view *view)
{
    EBS_EACH(const ebs_thread, thread, view->result->threads)
        if (!thread->foreign && !view->threads[thread->id])
            return false;
    return true;
}

static void add_instance(void *instances, const ebs_region *region, const char *name G_GNUC_UNUSED)
{
    g_array_append_val(instances,
                       ((ebs_path_end){region->start_ns, region->end_ns, region->thread}));
}

/* Of two that end together, the outer comes first. */
static int latest_first(const void *left, const void *right)
{
    const ebs_path_end *a = left, *b = right;
    if (a->end_ns != b->end_ns)
        return a->end_ns < b->end_ns ? 1 : -1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* A path for each instance that --region chose. It can be in only one at a time. */
static GArray *find_region_ends(const ebs_view *view)
{
    ebs_result *result = view->result;
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(ebs_path_end));
    ebs_view_scan_regions(view, add_instance, instances);
    g_array_sort(instances, latest_first);
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(ebs_path_end));
    ebs_path_end last = {.start_ns = INT64_MAX};
    EBS_EACH(const ebs_path_end, instance, instances) {
        ebs_path_end end = {MAX(instance->start_ns, MAX(view->from_ns, result->sampling_start_ns)),
                            MIN(instance->end_ns, MIN(view->to_ns, result->sampling_end_ns)),
                            instance->thread};
        if (end.start_ns >= end.end_ns)
            continue;
        if (end.end_ns > last.start_ns) {
            if (last.thread != EBS_NONE && last.thread != end.thread)
                ebs_notice(
                    result->warnings,
                    "instances of the region overlap, and the critical path leaves out those "
                    "that ended during another; --thread or --slowest chooses");
            continue;
        }
        last = end;
        if (end.thread == EBS_NONE)
            end.thread = choose_thread(view, end.end_ns, false).best;
        if (end.thread != EBS_NONE)
            g_array_append_val(ends, end);
    }
    return ends;
}

GArray *ebs_find_path_ends(const ebs_view *view)
{
    if (ebs_view_regions_are_filtered(view->regions))
        return find_region_ends(view);
    ebs_result *result = view->result;
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(ebs_path_end));
    ebs_path_end end = {.start_ns = MAX(view->from_ns, result->sampling_start_ns),
                        .end_ns = MIN(view->to_ns, result->sampling_end_ns)};
    if (end.start_ns >= end.end_ns)
        return ends;
    /* What an application left running when it exited did not make it take longer. */
    bool exited = end.end_ns == result->sampling_end_ns &&
                  result->totals.stop_reason == EBS_STOP_APPLICATION_EXIT;
    choice chosen = choose_thread(view, end.end_ns, exited);
    if (chosen.best == EBS_NONE)
        return ends;
    end.thread = chosen.best;
    if (has_only_ended_threads(view, end.end_ns) && !selects_all_threads(view))
        end.end_ns = chosen.active_ns;
    const ebs_thread *thread = ebs_result_thread(result, end.thread);
    if (chosen.active > 1)
        ebs_notice(result->warnings,
                   "%u threads were at work at %.3f s, and the critical path is that of %s (%s); "
                   "--thread chooses another",
                   chosen.active, ebs_seconds(end.end_ns), thread->name, thread->label);
    g_array_append_val(ends, end);
    return ends;
}

typedef struct {
    const ebs_result *result;
    int64_t *exit_ns; /* by process: the earliest that exit can have been called */
} exits;

static void note_sample(void *context, const ebs_sample *sample)
{
    const exits *self = context;
    const ebs_result *result = self->result;
    const ebs_frame *leaf =
        ebs_result_frame(result, ebs_result_stack(result, sample->stack)->frame);
    uint32_t module = ebs_result_function(result, leaf->function)->module;
    int64_t *exit_ns = &self->exit_ns[ebs_result_thread(result, sample->thread)->process];
    if (ebs_result_module(result, module)->kind != EBS_MODULE_KERNEL)
        *exit_ns = MAX(*exit_ns, sample->time_ns - EBS_LONGEST_TO_NOTICE_EXIT_NS);
}

static int64_t *bound_exits(const ebs_view *view)
{
    ebs_result *result = view->result;
    int64_t *exit_ns = g_new(int64_t, result->threads->len + 1);
    for (guint id = 0; id < result->threads->len; id++)
        exit_ns[id] = -LONGEST_TO_DIE_NS;
    EBS_EACH(const ebs_thread, thread, result->threads)
        exit_ns[thread->process] =
            MAX(exit_ns[thread->process],
                thread->end_ns == EBS_NO_TIME ? EBS_FOREVER : thread->end_ns - LONGEST_TO_DIE_NS);
    ebs_window doubt = {INT64_MAX, 0};
    EBS_EACH(const ebs_thread, thread, result->threads) {
        int64_t last_ns = exit_ns[thread->process] + LONGEST_TO_DIE_NS;
        if (thread->end_ns >= exit_ns[thread->process] &&
            thread->end_ns < last_ns - EBS_LONGEST_TO_NOTICE_EXIT_NS &&
            thread->end_ns < view->to_ns && last_ns >= view->from_ns)
            doubt = (ebs_window){MIN(doubt.start_ns, thread->end_ns), MAX(doubt.end_ns, last_ns)};
    }
    ebs_result_scan_samples(result, doubt.start_ns, doubt.end_ns, note_sample,
                            &(exits){result, exit_ns});
    return exit_ns;
}

/* No record says which thread called exit, but it is one of those that ended after all user code
 * had stopped. The first thread is taken if it is among them: where another called exit, it mostly
 * woke the first to end it, and the path follows that wake-up. Else it is the one that ended first.
 */
uint32_t *ebs_find_exiting_threads(const ebs_view *view)
{
    const ebs_result *result = view->result;
    g_autofree int64_t *exit_ns = bound_exits(view);
    uint32_t *exiting = g_new(uint32_t, result->threads->len + 1);
    memset(exiting, 0xff, result->threads->len * sizeof *exiting);
    EBS_EACH(const ebs_thread, thread, result->threads) {
        uint32_t *best = &exiting[thread->process];
        if (thread->end_ns >= exit_ns[thread->process] && *best != thread->process &&
            (*best == EBS_NONE || thread->id == thread->process ||
             thread->end_ns < ebs_result_thread(result, *best)->end_ns))
            *best = thread->id;
    }
    return exiting;
}
