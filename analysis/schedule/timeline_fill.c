#include "analysis/schedule/timeline_fill.h"

#include <stdlib.h>

#include "analysis/select/each_view.h"
#include "analysis/select/windows.h"
#include "base/each.h"
#include "base/units.h"
#include "result/segments.h"

#define MILLION 1000000

typedef struct {
    ebs_timeline *timeline;
    GMutex lock;     /* for all below, and for each series' `unknown` */
    GArray *per_cpu; /* of ebs_series: a thread on one CPU */
    int64_t cells;
} job;

/* The millisecond of a CPU that spans are now being added to. */
typedef struct {
    ebs_series *series;
    int64_t interval;
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns;
} cpu_slot;

typedef struct {
    job *job;
    const ebs_view *view;
    ebs_series **by_thread;
    cpu_slot *by_cpu;
    GArray **thread_cpus; /* by thread: of ebs_series, one for each CPU that it was seen on */
} scan;

static void clear_series(void *data)
{
    ebs_series *series = data;
    g_clear_pointer(&series->recorded, g_array_unref);
    g_clear_pointer(&series->unknown, g_array_unref);
    g_free(series->cells);
}

GArray *ebs_series_array_new(void)
{
    GArray *array = g_array_new(FALSE, FALSE, sizeof(ebs_series));
    g_array_set_clear_func(array, clear_series);
    return array;
}

static ebs_series *find_series(const ebs_timeline *timeline, const ebs_group *group)
{
    const GArray *all = timeline->series;
    return bsearch(group, all->data, all->len, sizeof(ebs_series), ebs_group_compare);
}

/* Results that share a series are read side by side, so cells change atomically. */
static void add_stretch(const ebs_timeline *timeline, ebs_series *series, ebs_stretch stretch)
{
    int64_t interval = (stretch.start_ns - timeline->start_ns) / timeline->interval_ns;
    for (; stretch.start_ns < stretch.end_ns; interval++) {
        int64_t end_ns =
            MIN(stretch.end_ns, timeline->start_ns + (interval + 1) * timeline->interval_ns);
        __atomic_fetch_add(&series->cells[interval - series->first].ns[stretch.state],
                           end_ns - stretch.start_ns, __ATOMIC_RELAXED);
        stretch.start_ns = end_ns;
    }
}

/* The parts of a span that have cells in `series`, in the timeline's time. */
static int stretches_in(const scan *self, const ebs_series *series, const ebs_span *span,
                        ebs_stretch stretches[2])
{
    int64_t offset_ns = self->view->offset_ns;
    int count = ebs_span_stretches(span, series->life.start_ns - offset_ns,
                                   series->life.end_ns - offset_ns, stretches);
    for (int i = 0; i < count; i++) {
        stretches[i].start_ns += offset_ns;
        stretches[i].end_ns += offset_ns;
    }
    return count;
}

static ebs_series *series_on_cpu(scan *self, const ebs_span *span)
{
    GArray **known = &self->thread_cpus[span->thread];
    if (!*known)
        *known = g_array_new(FALSE, FALSE, sizeof(ebs_series));
    for (guint i = (*known)->len; i-- > 0;)
        if (g_array_index(*known, ebs_series, i).group.cpu == span->cpu)
            return &g_array_index(*known, ebs_series, i);

    ebs_series series = *self->by_thread[span->thread];
    if (__atomic_add_fetch(&self->job->cells, series.count, __ATOMIC_RELAXED) >
        EBS_TIMELINE_MOST_ROWS)
        return NULL;
    series.group.cpu = span->cpu;
    series.cells = g_new0(ebs_cell, series.count);
    g_array_ref(series.recorded);
    g_array_append_val(*known, series);
    return &g_array_index(*known, ebs_series, (*known)->len - 1);
}

static ebs_series *series_of_region(const scan *self, const ebs_span *span)
{
    const ebs_view *view = self->view;
    ebs_group group = ebs_group_of(self->job->timeline->grouping, view->index, view, span->thread);
    group.region =
        ebs_group_region(view, ebs_view_regions_name(view->regions, span->thread, span->start_ns));
    return find_series(self->job->timeline, &group);
}

static void add_thread_span(void *context, const ebs_span *span)
{
    scan *self = context;
    ebs_series *series = self->job->timeline->grouping & EBS_BY_REGION
                             ? series_of_region(self, span)
                             : self->by_thread[span->thread];
    if (!series || !ebs_view_has(self->view, span->thread, span->cpu))
        return;
    ebs_stretch stretches[2];
    int count = stretches_in(self, series, span, stretches);
    if (count && self->thread_cpus)
        series = series_on_cpu(self, span);
    for (int i = 0; series && i < count; i++)
        add_stretch(self->job->timeline, series, stretches[i]);
}

static void close_slot(cpu_slot *slot)
{
    if (!slot->busy_ns)
        return;
    ebs_cell *cell = &slot->series->cells[slot->interval - slot->series->first];
    __atomic_fetch_add(&cell->ns[EBS_STATE_RUNNING], slot->busy_ns, __ATOMIC_RELAXED);
    int64_t ppm = MIN(slot->busy_ns, EBS_MS) * MILLION / EBS_MS;
    int64_t peak = __atomic_load_n(&cell->peak_ppm, __ATOMIC_RELAXED);
    while (peak < ppm && !__atomic_compare_exchange_n(&cell->peak_ppm, &peak, ppm, true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
    slot->busy_ns = 0;
}

/* Milliseconds count from their interval's start. A run of full ones is taken as one slot. */
static void open_slot(const ebs_timeline *timeline, cpu_slot *slot, const ebs_stretch *stretch)
{
    slot->interval = (stretch->start_ns - timeline->start_ns) / timeline->interval_ns;
    int64_t interval_start_ns = timeline->start_ns + slot->interval * timeline->interval_ns;
    int64_t into_ns = (stretch->start_ns - interval_start_ns) % EBS_MS;
    int64_t whole_ms = into_ns ? 1 : MAX((stretch->end_ns - stretch->start_ns) / EBS_MS, 1);
    slot->start_ns = stretch->start_ns - into_ns;
    slot->end_ns =
        MIN(slot->start_ns + whole_ms * EBS_MS, interval_start_ns + timeline->interval_ns);
}

static void add_unknown(job *self, ebs_series *series, int64_t start_ns, int64_t end_ns)
{
    g_mutex_lock(&self->lock);
    if (!series->unknown)
        series->unknown = ebs_windows_new();
    ebs_windows_add(series->unknown, start_ns, end_ns);
    g_mutex_unlock(&self->lock);
}

static void add_cpu_span(void *context, const ebs_span *span)
{
    scan *self = context;
    if (span->cpu < 0 || (span->kind != EBS_SPAN_RUNNING && span->kind != EBS_SPAN_UNKNOWN))
        return;
    cpu_slot *slot = &self->by_cpu[span->cpu];
    ebs_stretch stretches[2], *rest = &stretches[0];
    if (!slot->series || !self->view->threads[span->thread] ||
        !stretches_in(self, slot->series, span, stretches))
        return;
    if (span->kind == EBS_SPAN_UNKNOWN) {
        add_unknown(self->job, slot->series, rest->start_ns, rest->end_ns);
        return;
    }
    while (rest->start_ns < rest->end_ns) {
        if (rest->start_ns < slot->start_ns || rest->start_ns >= slot->end_ns) {
            close_slot(slot);
            open_slot(self->job->timeline, slot, rest);
        }
        int64_t end_ns = MIN(rest->end_ns, slot->end_ns);
        slot->busy_ns += end_ns - rest->start_ns;
        rest->start_ns = end_ns;
    }
}

static void fill_cpus(void *context, size_t index, const ebs_view *view)
{
    job *self = context;
    ebs_result *result = view->result;
    if (!result->setup->has_switches)
        return;
    g_autofree cpu_slot *slots = g_new0(cpu_slot, EBS_MAX_CPUS);
    const GArray *mask = result->setup->cpus;
    ebs_group group = ebs_group_of(self->timeline->grouping, index, view, EBS_NONE);
    for (guint i = 0; i < mask->len; i++) {
        group.cpu = g_array_index(mask, int, i);
        slots[group.cpu].series = find_series(self->timeline, &group);
    }
    ebs_result_pass_over_stacks(result, true);
    scan spans = {.job = self, .view = view, .by_cpu = slots};
    ebs_view_scan_spans(view, add_cpu_span, &spans);
    for (guint i = 0; i < mask->len; i++)
        close_slot(&slots[g_array_index(mask, int, i)]);

    EBS_EACH(const ebs_gap, gap, result->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && gap->cpu >= 0 && slots[gap->cpu].series)
            add_unknown(self, slots[gap->cpu].series, gap->start_ns + view->offset_ns,
                        gap->end_ns + view->offset_ns);
}

static void fill_threads(void *context, size_t index, const ebs_view *view)
{
    job *self = context;
    ebs_result *result = view->result;
    if (!result->setup->has_switches)
        return;
    guint threads = result->threads->len;
    g_autofree ebs_series **by_thread = g_new0(ebs_series *, threads);
    g_autofree GArray **thread_cpus = self->per_cpu ? g_new0(GArray *, threads) : NULL;
    for (uint32_t id = 0; id < threads; id++) {
        ebs_group group = ebs_group_of(self->timeline->grouping, index, view, id);
        by_thread[id] = find_series(self->timeline, &group);
    }
    ebs_result_pass_over_stacks(result, true);
    if (self->timeline->grouping & EBS_BY_REGION)
        ebs_view_regions_split(view->regions, result);
    scan spans = {.job = self, .view = view, .by_thread = by_thread, .thread_cpus = thread_cpus};
    ebs_view_scan_spans(view, add_thread_span, &spans);

    g_mutex_lock(&self->lock);
    for (uint32_t id = 0; thread_cpus && id < threads; id++) {
        g_autoptr(GArray) seen = thread_cpus[id];
        if (seen)
            g_array_append_vals(self->per_cpu, seen->data, seen->len);
    }
    g_mutex_unlock(&self->lock);
}

ebs_error *ebs_timeline_fill(ebs_timeline *timeline, ebs_selection *selection, bool *fits)
{
    bool of_cpus = ebs_timeline_of_cpus(timeline);
    g_autoptr(GArray) per_cpu =
        !of_cpus && (timeline->grouping & EBS_BY_CPU) ? ebs_series_array_new() : NULL;
    for (guint i = 0; !per_cpu && i < timeline->series->len; i++) {
        ebs_series *series = &g_array_index(timeline->series, ebs_series, i);
        series->cells = g_new0(ebs_cell, series->count);
    }
    job self = {.timeline = timeline, .per_cpu = per_cpu};
    EBS_TRY(ebs_selection_for_each(selection, of_cpus ? fill_cpus : fill_threads, &self));
    *fits = self.cells <= EBS_TIMELINE_MOST_ROWS;

    if (per_cpu) {
        g_array_sort(per_cpu, ebs_group_compare);
        g_array_unref(timeline->series);
        timeline->series = g_steal_pointer(&per_cpu);
    }
    EBS_EACH(ebs_series, series, timeline->series)
        if (series->unknown)
            ebs_windows_tidy(series->unknown);
    return NULL;
}
