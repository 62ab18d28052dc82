#include "analysis/schedule/timeline.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/schedule/timeline_fill.h"
#include "analysis/select/each_view.h"
#include "analysis/select/windows.h"
#include "base/each.h"
#include "base/units.h"

typedef struct {
    ebs_timeline *timeline;
    ebs_caveats *caveats;
    GMutex lock;
    int64_t range_start_ns;
    ebs_window extent; /* of all the series */
    guint most_cpus;   /* that one result has */
} survey;

static ebs_series *series_at(const GArray *series, guint index)
{
    return &g_array_index(series, ebs_series, index);
}

/* Results share their threads' `recorded`, so a merged series gets a set of its own. */
static void merge(ebs_series *sum, const ebs_series *part, bool *owns_recorded)
{
    sum->life.start_ns = MIN(sum->life.start_ns, part->life.start_ns);
    sum->life.end_ns = MAX(sum->life.end_ns, part->life.end_ns);
    sum->has_wakers &= part->has_wakers;
    sum->whole_machine |= part->whole_machine;
    if (sum->recorded == part->recorded)
        return;
    if (!*owns_recorded) {
        g_autoptr(GArray) shared = sum->recorded;
        sum->recorded = g_array_copy(shared);
        *owns_recorded = true;
    }
    g_array_append_vals(sum->recorded, part->recorded->data, part->recorded->len);
    ebs_windows_tidy(sum->recorded);
}

/* Moves `parts` to the end of `all`, as one series for each group. */
static void combine(GArray *parts, GArray *all)
{
    g_array_sort(parts, ebs_group_compare);
    bool owns_recorded = false;
    for (guint i = 0; i < parts->len; i++) {
        ebs_series *part = series_at(parts, i);
        if (i && ebs_group_compare(series_at(all, all->len - 1), part) == 0) {
            merge(series_at(all, all->len - 1), part, &owns_recorded);
        } else {
            g_array_append_vals(all, part, 1);
            part->recorded = NULL;
            owns_recorded = false;
        }
    }
}

static void add_series(GArray *all, const ebs_view *view, ebs_group group, ebs_window life,
                       GArray *recorded)
{
    ebs_series series = {
        .group = group,
        .life = {life.start_ns + view->offset_ns, life.end_ns + view->offset_ns},
        .has_wakers = view->result->setup->has_wakers,
        .whole_machine = view->result->setup->whole_machine,
    };
    if (life.start_ns >= life.end_ns)
        return;
    series.recorded = g_array_ref(recorded);
    g_array_append_val(all, series);
}

static GArray *recorded_windows(const ebs_view *view)
{
    GArray *recorded = ebs_windows_new();
    EBS_EACH(const ebs_window, window, view->result->windows)
        ebs_windows_add(recorded, MAX(window->start_ns, view->from_ns) + view->offset_ns,
                        MIN(window->end_ns, view->to_ns) + view->offset_ns);
    ebs_windows_tidy(recorded);
    return recorded;
}

/* A series for each region that the thread has, for each phase, and for the time outside them. */
static void add_region_series(GArray *found, const ebs_view *view, ebs_group group, uint32_t thread,
                              ebs_window life, GArray *recorded)
{
    const GPtrArray *tracks = ebs_view_regions_split(view->regions, view->result)->tracks;
    const GArray *own[] = {tracks->pdata[thread], tracks->pdata[tracks->len - 1]};
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    if (!ebs_view_regions_are_filtered(view->regions))
        g_hash_table_add(names, GUINT_TO_POINTER(EBS_NONE));
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        for (guint k = 0; own[i] && k < own[i]->len; k++)
            g_hash_table_add(names, GUINT_TO_POINTER(g_array_index(own[i], ebs_region, k).name));
    EBS_EACH_VALUE(void, name, names) {
        group.region = ebs_group_region(view, GPOINTER_TO_UINT(name));
        add_series(found, view, group, life, recorded);
    }
}

static void list_series(const ebs_timeline *timeline, size_t index, const ebs_view *view,
                        GArray *found)
{
    const ebs_result *result = view->result;
    g_autoptr(GArray) recorded = recorded_windows(view);
    ebs_window life = {MAX(view->from_ns, result->sampling_start_ns),
                       MIN(view->to_ns, result->sampling_end_ns)};
    if (!ebs_timeline_of_cpus(timeline)) {
        for (uint32_t id = 0; id < result->threads->len; id++) {
            if (!ebs_view_life(view, id, &life))
                continue;
            ebs_group group = ebs_group_of(timeline->grouping, index, view, id);
            if (timeline->grouping & EBS_BY_REGION)
                add_region_series(found, view, group, id, life, recorded);
            else
                add_series(found, view, group, life, recorded);
        }
        return;
    }
    ebs_group group = ebs_group_of(timeline->grouping, index, view, EBS_NONE);
    for (guint i = 0; i < result->setup->cpus->len; i++) {
        group.cpu = g_array_index(result->setup->cpus, int, i);
        if (!view->cpus || view->cpus[group.cpu])
            add_series(found, view, group, life, recorded);
    }
}

static void survey_view(void *context, size_t index, const ebs_view *view)
{
    survey *self = context;
    ebs_caveats_add(self->caveats, index, view);
    g_autoptr(GArray) found = ebs_series_array_new();
    if (view->result->setup->has_switches)
        list_series(self->timeline, index, view, found);
    g_mutex_lock(&self->lock);
    combine(found, self->timeline->series);
    self->range_start_ns = MIN(self->range_start_ns, view->from_ns + view->offset_ns);
    self->most_cpus = MAX(self->most_cpus, view->result->setup->online_cpus->len);
    g_mutex_unlock(&self->lock);
}

static ebs_error *find_series(survey *self, ebs_selection *selection)
{
    ebs_timeline *timeline = self->timeline;
    EBS_TRY(ebs_selection_for_each(selection, survey_view, self));
    g_autoptr(GArray) parts = timeline->series;
    timeline->series = ebs_series_array_new();
    combine(parts, timeline->series);
    self->extent = (ebs_window){EBS_FOREVER, 0};
    for (guint i = 0; i < timeline->series->len; i++) {
        const ebs_window *life = &series_at(timeline->series, i)->life;
        self->extent.start_ns = MIN(self->extent.start_ns, life->start_ns);
        self->extent.end_ns = MAX(self->extent.end_ns, life->end_ns);
    }
    return NULL;
}

/* Places the series on intervals of this length, and returns the number of rows. */
static double lay_out(const survey *self, bool from_range, int64_t interval_ns)
{
    ebs_timeline *timeline = self->timeline;
    int64_t zero_ns = from_range ? self->range_start_ns : 0;
    timeline->interval_ns = interval_ns;
    timeline->start_ns = self->extent.start_ns - (self->extent.start_ns - zero_ns) % interval_ns;
    timeline->intervals = (self->extent.end_ns - timeline->start_ns - 1) / interval_ns + 1;
    double rows = 0;
    for (guint i = 0; i < timeline->series->len; i++) {
        ebs_series *series = series_at(timeline->series, i);
        series->first = (series->life.start_ns - timeline->start_ns) / interval_ns;
        series->count =
            (series->life.end_ns - timeline->start_ns - 1) / interval_ns + 1 - series->first;
        rows += (double)series->count;
    }
    return rows;
}

static int64_t next_round_length(int64_t ns)
{
    static const int64_t seconds[] = {1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600};
    for (int64_t unit = EBS_US; unit < EBS_SECOND; unit *= 10)
        for (size_t i = 0; i < 3; i++)
            if (seconds[i] * unit > ns)
                return seconds[i] * unit;
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
        if (seconds[i] * EBS_SECOND > ns)
            return seconds[i] * EBS_SECOND;
    return 2 * ns;
}

/* The shortest round interval from `least_ns` on that is sure to fit, or else one for it all. */
static int64_t choose_interval(const survey *self, bool from_range, int64_t least_ns,
                               int64_t most_intervals)
{
    const ebs_timeline *timeline = self->timeline;
    bool per_cpu = (timeline->grouping & EBS_BY_CPU) && !ebs_timeline_of_cpus(timeline);
    double factor = per_cpu ? self->most_cpus + 1 : 1;
    for (int64_t ns = next_round_length(least_ns - 1);; ns = next_round_length(ns)) {
        double rows = lay_out(self, from_range, ns) * factor;
        if (timeline->intervals == 1 ||
            (timeline->intervals <= most_intervals && rows <= EBS_TIMELINE_MOST_ROWS))
            return ns;
    }
}

static ebs_error *too_many_rows(const survey *self, bool from_range)
{
    int64_t asked_ns = self->timeline->interval_ns;
    g_autofree char *asked = ebs_format_duration(asked_ns);
    g_autofree char *enough =
        ebs_format_duration(choose_interval(self, from_range, asked_ns + 1, INT64_MAX));
    return ebs_error_usage("an interval of %s makes too many rows: the limit is %d; use --interval "
                           "%s, or choose less with --from, --to or --thread",
                           asked, EBS_TIMELINE_MOST_ROWS, enough);
}

ebs_error *ebs_timeline_new(ebs_selection *selection, const ebs_timeline_request *request,
                            ebs_caveats *caveats, ebs_timeline **timeline)
{
    g_autoptr(ebs_timeline) made = g_new0(ebs_timeline, 1);
    made->grouping = request->grouping;
    made->series = ebs_series_array_new();
    survey self = {.timeline = made, .caveats = caveats, .range_start_ns = EBS_FOREVER};
    EBS_TRY(find_series(&self, selection));
    if (made->series->len) {
        int64_t interval_ns = request->interval_ns;
        if (!interval_ns)
            interval_ns =
                choose_interval(&self, request->from_range, EBS_MS, request->most_intervals);
        bool fits = lay_out(&self, request->from_range, interval_ns) <= EBS_TIMELINE_MOST_ROWS;
        if (fits)
            EBS_TRY(ebs_timeline_fill(made, selection, &fits));
        if (!fits)
            return too_many_rows(&self, request->from_range);
    }
    *timeline = g_steal_pointer(&made);
    return NULL;
}

void ebs_timeline_free(ebs_timeline *timeline)
{
    if (timeline)
        g_array_unref(timeline->series);
    g_free(timeline);
}

static ebs_cell sum_cells(const ebs_series *series, int64_t first, int64_t end)
{
    ebs_cell sum = {0};
    for (int64_t i = MAX(first - series->first, 0); i < MIN(end - series->first, series->count);
         i++) {
        for (int state = 0; state < EBS_STATE_COUNT; state++)
            sum.ns[state] += series->cells[i].ns[state];
        sum.peak_ppm = MAX(sum.peak_ppm, series->cells[i].peak_ppm);
    }
    if (!series->has_wakers) {
        sum.ns[EBS_STATE_WAITING] += sum.ns[EBS_STATE_RUNNABLE];
        sum.ns[EBS_STATE_RUNNABLE] = 0;
    }
    return sum;
}

/* A gap in the records may reach into a pause. */
static int64_t unknown_while_recorded(const ebs_series *series, int64_t start_ns, int64_t end_ns)
{
    int64_t sum = 0;
    if (!ebs_windows_overlap(series->unknown, start_ns, end_ns))
        return 0;
    EBS_EACH(const ebs_window, window, series->recorded)
        if (window->start_ns < end_ns && window->end_ns > start_ns)
            sum += ebs_windows_overlap(series->unknown, MAX(start_ns, window->start_ns),
                                       MIN(end_ns, window->end_ns));
    return sum;
}

bool ebs_timeline_read(const ebs_timeline *timeline, const ebs_series *series, int64_t first,
                       int64_t end, ebs_timeline_row *row)
{
    int64_t start_ns = timeline->start_ns + first * timeline->interval_ns;
    int64_t end_ns = timeline->start_ns + end * timeline->interval_ns;
    *row = (ebs_timeline_row){
        .series = series,
        .time_ns = start_ns,
        .recorded_ns = ebs_windows_overlap(series->recorded, start_ns, end_ns),
        .average_pct = NAN,
        .maximum_pct = NAN,
    };
    if (!row->recorded_ns)
        return false;
    ebs_cell sum = sum_cells(series, first, end);
    bool seen = ebs_timeline_of_cpus(timeline);
    if (seen) {
        sum.ns[EBS_STATE_UNKNOWN] = unknown_while_recorded(series, start_ns, end_ns);
        int64_t known_ns = row->recorded_ns - sum.ns[EBS_STATE_UNKNOWN];
        if (known_ns > 0) {
            row->average_pct =
                MIN(100.0 * (double)sum.ns[EBS_STATE_RUNNING] / (double)known_ns, 100);
            row->maximum_pct = MAX((double)sum.peak_ppm / 1e4, row->average_pct);
        }
    }
    for (int state = 0; state < EBS_STATE_COUNT; state++) {
        row->pct[state] = 100.0 * (double)sum.ns[state] / (double)row->recorded_ns;
        seen |= sum.ns[state] > 0;
    }
    return seen;
}

int ebs_timeline_busiest_first(const void *a, const void *b)
{
    double left = ((const ebs_timeline_row *)a)->pct[EBS_STATE_RUNNING];
    double right = ((const ebs_timeline_row *)b)->pct[EBS_STATE_RUNNING];
    return (left < right) - (left > right);
}

static int by_first_interval(const void *a, const void *b)
{
    const ebs_series *left = *(const ebs_series *const *)a, *right = *(const ebs_series *const *)b;
    return (left->first > right->first) - (left->first < right->first);
}

void ebs_timeline_visit(const ebs_timeline *timeline, ebs_timeline_visitor visit, void *context)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (guint i = 0; i < timeline->series->len; i++)
        g_ptr_array_add(waiting, series_at(timeline->series, i));
    g_ptr_array_sort(waiting, by_first_interval);

    /* The live series gather at the array's start, so that short threads cost only their rows. */
    const ebs_series **all = (const ebs_series **)waiting->pdata;
    guint live = 0, next = 0;
    for (int64_t interval = 0; live || next < waiting->len; interval++) {
        if (!live)
            interval = all[next]->first;
        while (next < waiting->len && all[next]->first == interval)
            all[live++] = all[next++];
        guint kept = 0;
        for (guint i = 0; i < live; i++) {
            ebs_timeline_row row;
            if (ebs_timeline_read(timeline, all[i], interval, interval + 1, &row))
                visit(context, &row);
            if (interval + 1 < all[i]->first + all[i]->count)
                all[kept++] = all[i];
        }
        live = kept;
    }
}
