#include "analysis/schedule/thread_times.h"

#include <stdlib.h>

#include "analysis/select/each_view.h"
#include "base/each.h"
#include "result/segments.h"

typedef struct {
    ebs_key_set grouping;
    bool since_start;
    ebs_caveats *caveats;
    GMutex lock;
    GArray *rows;
} job;

typedef struct {
    const ebs_view *view;
    ebs_thread_times *by_thread;
    GHashTable *by_region; /* if rows are by region, in place of that: by thread << 32 | name */
} scan;

static ebs_thread_times *times_at(const scan *self, uint32_t thread, int64_t time_ns)
{
    if (!self->by_region)
        return &self->by_thread[thread];
    uint32_t name = ebs_view_regions_name(self->view->regions, thread, time_ns);
    void *key = (void *)((uintptr_t)thread << 32 | name);
    ebs_thread_times *times = g_hash_table_lookup(self->by_region, key);
    if (!times)
        g_hash_table_insert(self->by_region, key, times = g_new0(ebs_thread_times, 1));
    return times;
}

static guint hash_both_halves(const void *key)
{
    return (guint)((uintptr_t)key >> 32) * 7919 + (guint)(uintptr_t)key;
}

int64_t ebs_thread_times_recorded(const ebs_thread_times *times)
{
    int64_t sum = 0;
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        sum += times->ns[state];
    return sum;
}

static void add_span(void *context, const ebs_span *span)
{
    const scan *self = context;
    const ebs_view *view = self->view;
    ebs_thread_times *times = times_at(self, span->thread, span->start_ns);
    if (span->kind == EBS_SPAN_RUNNING || span->kind == EBS_SPAN_OUTSIDE)
        times->since_start_ns += span->end_ns - span->start_ns;
    if (!ebs_view_has(view, span->thread, span->cpu))
        return;

    ebs_stretch stretches[2];
    int count = ebs_span_stretches(span, view->from_ns, view->to_ns, stretches);
    for (int i = 0; i < count; i++)
        times->ns[stretches[i].state] += stretches[i].end_ns - stretches[i].start_ns;
    if (ebs_span_is_switch(span) && span->start_ns >= view->from_ns &&
        span->start_ns < view->to_ns) {
        times->switches++;
        times->preemptions += span->leave == EBS_LEAVE_PREEMPTION;
    }
}

static void add_sample(void *context, const ebs_sample *sample)
{
    times_at(context, sample->thread, sample->time_ns)->samples++;
}

static bool is_listed(const ebs_view *view, uint32_t thread, const ebs_thread_times *times)
{
    ebs_window life;
    if (ebs_result_thread(view->result, thread)->tid == 0) /* stands in for samples of no thread */
        return false;
    if (times->samples || ebs_thread_times_recorded(times))
        return true;
    return !view->cpus && !ebs_view_regions_cut_spans(view->regions) &&
           ebs_view_life(view, thread, &life);
}

static int64_t lined_up(const ebs_view *view, int64_t ns)
{
    return ns == EBS_NO_TIME || !view->result->setup->has_lifetimes ? EBS_NO_TIME
                                                                    : ns + view->offset_ns;
}

static void describe(const job *self, const ebs_view *view, uint32_t id, ebs_thread_times *times)
{
    const ebs_result *result = view->result;
    const ebs_thread *thread = ebs_result_thread(result, id);
    const ebs_thread *parent = result->setup->has_lifetimes && ebs_is_thread_id(thread->parent)
                                   ? ebs_result_thread(result, thread->parent)
                                   : NULL;
    times->parent_label = parent ? ebs_selection_keep(view->selection, parent->label) : NULL;
    times->parent_tid = parent ? parent->tid : -1;
    times->start_ns = lined_up(view, thread->start_ns);
    times->end_ns = lined_up(view, thread->end_ns);
    times->threads = 1;
    times->has_switches = result->setup->has_switches;
    times->has_wakers = result->setup->has_wakers;
    bool has_whole_life = MAX(thread->start_ns, 0) >= result->kept_from_ns;
    times->since_start_ns = self->since_start && has_whole_life &&
                                    !ebs_view_regions_cut_spans(view->regions) &&
                                    thread->unrecorded_cpu_ns >= 0
                                ? times->since_start_ns + thread->unrecorded_cpu_ns
                                : EBS_NO_TIME;
}

static bool both_known(int64_t a, int64_t b)
{
    return a != EBS_NO_TIME && b != EBS_NO_TIME;
}

static void merge(ebs_thread_times *sum, const ebs_thread_times *part)
{
    sum->start_ns = MIN(sum->start_ns, part->start_ns);
    sum->end_ns =
        both_known(sum->end_ns, part->end_ns) ? MAX(sum->end_ns, part->end_ns) : EBS_NO_TIME;
    sum->since_start_ns = both_known(sum->since_start_ns, part->since_start_ns)
                              ? sum->since_start_ns + part->since_start_ns
                              : EBS_NO_TIME;
    sum->threads += part->threads;
    sum->samples += part->samples;
    sum->has_switches &= part->has_switches;
    sum->has_wakers &= part->has_wakers;
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        sum->ns[state] += part->ns[state];
    sum->switches += part->switches;
    sum->preemptions += part->preemptions;
}

/* Leaves one row for each group, in order, and returns their number. */
static guint combine(ebs_thread_times *rows, guint count)
{
    if (count == 0)
        return 0;
    qsort(rows, count, sizeof *rows, ebs_group_compare);
    guint last = 0;
    for (guint i = 1; i < count; i++) {
        if (ebs_group_compare(&rows[last], &rows[i]) == 0)
            merge(&rows[last], &rows[i]);
        else
            rows[++last] = rows[i];
    }
    return last + 1;
}

static void add_row(const job *self, const ebs_view *view, uint32_t thread, const char *region,
                    ebs_thread_times *times, GArray *rows)
{
    if (!is_listed(view, thread, times))
        return;
    times->group = ebs_group_of(self->grouping, view->index, view, thread);
    times->group.region = region;
    describe(self, view, thread, times);
    g_array_append_vals(rows, times, 1);
}

static void sum_view(void *context, size_t index, const ebs_view *view)
{
    job *self = context;
    ebs_result *result = view->result;
    ebs_caveats_add(self->caveats, index, view);
    g_autofree ebs_thread_times *by_thread = g_new0(ebs_thread_times, result->threads->len);
    g_autoptr(GHashTable) by_region = g_hash_table_new_full(hash_both_halves, NULL, NULL, g_free);
    scan sums = {view, by_thread, self->grouping & EBS_BY_REGION ? by_region : NULL};
    if (sums.by_region)
        ebs_view_regions_split(view->regions, result);
    ebs_result_pass_over_stacks(result, true);
    ebs_view_scan_samples(view, add_sample, &sums);
    if (result->setup->has_switches && ebs_view_regions_cut_spans(view->regions))
        ebs_view_scan_spans(view, add_span, &sums);
    else if (result->setup->has_switches)
        ebs_result_scan_spans(result, self->since_start ? 0 : view->from_ns,
                              self->since_start ? EBS_FOREVER : view->to_ns, EBS_SPANS_CUT,
                              add_span, &sums);

    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ebs_thread_times));
    for (uint32_t id = 0; id < result->threads->len; id++)
        add_row(self, view, id, NULL, &by_thread[id], rows);
    GHashTableIter each;
    g_hash_table_iter_init(&each, by_region);
    for (void *key, *times; g_hash_table_iter_next(&each, &key, &times);)
        add_row(self, view, (uint32_t)((uintptr_t)key >> 32),
                ebs_group_region(view, (uint32_t)(uintptr_t)key), times, rows);
    guint count = combine((ebs_thread_times *)rows->data, rows->len);
    g_mutex_lock(&self->lock);
    g_array_append_vals(self->rows, rows->data, count);
    g_mutex_unlock(&self->lock);
}

ebs_error *ebs_sum_thread_times(ebs_selection *selection, ebs_key_set grouping, bool since_start,
                                ebs_caveats *caveats, GArray *rows)
{
    job self = {.grouping = grouping, .since_start = since_start, .caveats = caveats, .rows = rows};
    EBS_TRY(ebs_selection_for_each(selection, sum_view, &self));
    g_array_set_size(rows, combine((ebs_thread_times *)rows->data, rows->len));
    /* Where only some of a row's results have wakers, it reads as if none had. */
    EBS_EACH(ebs_thread_times, row, rows) {
        if (row->has_wakers)
            continue;
        row->ns[EBS_STATE_WAITING] += row->ns[EBS_STATE_RUNNABLE];
        row->ns[EBS_STATE_RUNNABLE] = 0;
    }
    return NULL;
}
