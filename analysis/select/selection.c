#include "analysis/select/selection.h"

#include <hwloc.h>
#include <string.h>
#include <unistd.h>

#include "analysis/select/recordings.h"
#include "analysis/select/thread_filter.h"
#include "analysis/select/time_filter.h"
#include "base/each.h"
#include "base/units.h"
#include "cpumask/mask.h"

enum {
    HELD_DESCRIPTORS = 256 /* for parts that may be removed while they are read */
};

typedef struct {
    char *path;
    const ebs_setup *setup;
    ebs_input *input; /* of parts; NULL for a file, which is opened each time */
} member;

struct ebs_selection {
    GPtrArray *recordings;
    GArray *members;
    const ebs_setup *origin;

    bool filtered;
    bool chooses_threads;
    ebs_time_range range;
    ebs_thread_filter *threads;
    bool *cpus;
    ebs_region_filter *regions;

    GMutex lock;       /* for all below */
    ebs_result *first; /* left open by checking the filters, so that it is read only once */
    ebs_notices *warnings;
    ebs_losses *losses; /* by result */
    GStringChunk *texts;
    void (*closing)(void *context, const ebs_view *view);
    void *closing_context;
};

static void clear_member(void *data)
{
    g_free(((member *)data)->path);
    ebs_input_unref(((member *)data)->input);
}

static const member *member_at(const ebs_selection *selection, size_t index)
{
    return &g_array_index(selection->members, member, index);
}

static ebs_error *open_member(const ebs_selection *selection, size_t index, ebs_result **result)
{
    const member *chosen = member_at(selection, index);
    return chosen->input ? ebs_result_open_input(chosen->path, chosen->input, result)
                         : ebs_result_open(chosen->path, result);
}

static int64_t offset_of(const ebs_selection *selection, const ebs_setup *setup)
{
    uint64_t later_ns =
        (uint64_t)setup->start_realtime_ns - (uint64_t)selection->origin->start_realtime_ns;
    return (int64_t)MIN(later_ns, EBS_FOREVER / 2) / EBS_TICK * EBS_TICK;
}

static void find_origin(ebs_selection *selection)
{
    for (guint i = 0; i < selection->recordings->len; i++) {
        const ebs_setup *setup = ((ebs_recording *)selection->recordings->pdata[i])->setup;
        if (!selection->origin || setup->start_realtime_ns < selection->origin->start_realtime_ns)
            selection->origin = setup;
    }
}

/* For each recording, when it begins and ends. The end is 0 unless it is needed at this point: to
 * count back from, or to choose among parts. The extent gets what that tells of them all. */
static GArray *measure_recordings(const ebs_selection *selection, const ebs_filter *filter,
                                  ebs_time_extent *extent)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(ebs_window));
    *extent = (ebs_time_extent){.begins_ns = EBS_FOREVER, .sampling_start_ns = EBS_FOREVER};
    for (guint i = 0; i < selection->recordings->len; i++) {
        const ebs_recording *each = selection->recordings->pdata[i];
        int64_t offset_ns = offset_of(selection, each->setup);
        bool chooses = each->parts && (filter->from || filter->to || filter->at);
        ebs_window span = {.start_ns = each->begins_ns + offset_ns};
        if (chooses || ebs_time_filter_needs_end(filter))
            span.end_ns = ebs_recording_end(each) + offset_ns;
        extent->begins_ns = MIN(extent->begins_ns, span.start_ns);
        extent->end_ns = MAX(extent->end_ns, span.end_ns);
        if (chooses) {
            extent->sampling_start_ns = MIN(extent->sampling_start_ns, span.start_ns);
            extent->sampling_end_ns = MAX(extent->sampling_end_ns, span.end_ns);
        }
        g_array_append_val(spans, span);
    }
    return spans;
}

typedef struct {
    GArray *members;
    const ebs_setup *setup;
} joining;

static void add_series(void *context, const char *name, ebs_input *input)
{
    const joining *self = context;
    g_array_append_val(self->members,
                       ((member){g_strdup(name), self->setup, ebs_input_ref(input)}));
}

static void choose_members(ebs_selection *selection, const GArray *spans)
{
    const ebs_time_range *range = &selection->range;
    unsigned descriptors = MIN(HELD_DESCRIPTORS, sysconf(_SC_OPEN_MAX) / 4);
    for (guint i = 0; i < selection->recordings->len; i++) {
        const ebs_recording *each = selection->recordings->pdata[i];
        const ebs_window *span = &g_array_index(spans, ebs_window, i);
        int64_t offset_ns = offset_of(selection, each->setup);
        ebs_window own = {range->from_ns - offset_ns,
                          range->to_ns == EBS_FOREVER ? INT64_MAX : range->to_ns - offset_ns};
        if (!each->parts)
            g_array_append_val(selection->members,
                               ((member){g_strdup(each->path), each->setup, NULL}));
        else if (span->start_ns < range->to_ns && (!span->end_ns || span->end_ns > range->from_ns))
            ebs_run_parts_join(each->parts, own, &descriptors, selection->warnings, add_series,
                               &(joining){selection->members, each->setup});
    }
}

static ebs_error *find_members(ebs_selection *selection, const char *const *paths,
                               const ebs_filter *filter, ebs_time_extent *extent)
{
    EBS_TRY(ebs_find_recordings(paths, selection->warnings, &selection->recordings));
    find_origin(selection);
    g_autoptr(GArray) spans = measure_recordings(selection, filter, extent);
    EBS_TRY(ebs_time_filter_parse(filter, selection->origin, extent, &selection->range));
    choose_members(selection, spans);
    if (selection->members->len)
        return NULL;
    EBS_TRY(ebs_time_filter_check(filter, selection->origin, &selection->range, extent));
    return filter->from || filter->to || filter->at
               ? ebs_error_usage("nothing was recorded at that time, which is between two runs; "
                                 "the files' names tell when each began")
               : ebs_error_failed("the result's files were removed as they were opened; try again");
}

typedef struct hwloc_bitmap_s cpu_set;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cpu_set, hwloc_bitmap_free)

static ebs_error *add_cpu_range(ebs_selection *selection, const char *text,
                                hwloc_const_bitmap_t recorded)
{
    g_auto(GStrv) ends = g_strsplit(*text ? text : " ", "-", 2);
    uint64_t first, last;
    g_autoptr(ebs_error) error = ebs_parse_count(ends[0], 0, EBS_MAX_CPUS - 1, &first);
    if (!error)
        error = ebs_parse_count(ends[ends[1] ? 1 : 0], first, EBS_MAX_CPUS - 1, &last);
    int found = error ? -1 : hwloc_bitmap_next(recorded, (int)first - 1);
    if (found < 0 || (uint64_t)found > last) {
        g_autofree char *list = ebs_cpuset_format(recorded);
        return ebs_error_usage("--cpu: '%s' names no CPU that was recorded; choose from %s", text,
                               list);
    }
    for (uint64_t cpu = first; cpu <= last; cpu++)
        selection->cpus[cpu] = true;
    return NULL;
}

static ebs_error *choose_cpus(ebs_selection *selection, char *const *entries)
{
    if (!entries || !*entries)
        return NULL;
    g_autoptr(cpu_set) recorded = hwloc_bitmap_alloc();
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const GArray *mask = ebs_selection_setup(selection, i)->cpus;
        for (guint k = 0; k < mask->len; k++)
            hwloc_bitmap_set(recorded, g_array_index(mask, int, k));
    }
    selection->cpus = g_new0(bool, EBS_MAX_CPUS);
    for (; *entries; entries++) {
        g_auto(GStrv) ranges = g_strsplit(**entries ? *entries : " ", ",", -1);
        for (char **range = ranges; *range; range++)
            EBS_TRY(add_cpu_range(selection, *range, recorded));
    }
    return NULL;
}

int64_t ebs_selection_offset_ns(const ebs_selection *selection, size_t index)
{
    return offset_of(selection, ebs_selection_setup(selection, index));
}

static void widen(ebs_time_extent *extent, const ebs_result *result, int64_t offset_ns)
{
    if (ebs_result_was_on(result)) {
        extent->sampling_start_ns =
            MIN(extent->sampling_start_ns, result->sampling_start_ns + offset_ns);
        extent->sampling_end_ns = MAX(extent->sampling_end_ns, result->sampling_end_ns + offset_ns);
    }
    extent->end_ns = MAX(extent->end_ns, result->totals.time_ns + offset_ns);
    extent->end_ns = MAX(extent->end_ns, extent->sampling_end_ns);
}

/* Opens results only until every filter has matched something. */
static ebs_error *check_filters(ebs_selection *selection, const ebs_filter *filter,
                                ebs_time_extent recorded)
{
    g_autoptr(ebs_error) error = NULL;
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_result) result = NULL;
        EBS_TRY(open_member(selection, i, &result));
        widen(&recorded, result, ebs_selection_offset_ns(selection, i));
        ebs_thread_filter_survey(selection->threads, result);
        ebs_region_filter_survey(selection->regions, result);
        if (i == 0)
            selection->first = g_steal_pointer(&result);

        g_clear_pointer(&error, ebs_error_free);
        error = ebs_time_filter_check(filter, selection->origin, &selection->range, &recorded);
        if (!error)
            error = ebs_thread_filter_check(selection->threads);
        if (!error)
            error = ebs_region_filter_check(selection->regions);
        if (!error)
            break;
    }
    return g_steal_pointer(&error);
}

ebs_error *ebs_selection_new(const char *const *paths, const ebs_filter *filter,
                             ebs_selection **selection)
{
    static const ebs_filter everything;
    filter = filter ? filter : &everything;
    g_autoptr(ebs_selection) made = g_new0(ebs_selection, 1);
    made->members = g_array_new(FALSE, FALSE, sizeof(member));
    g_array_set_clear_func(made->members, clear_member);
    made->warnings = ebs_notices_new();
    made->texts = g_string_chunk_new(4 * EBS_KIB);
    g_mutex_init(&made->lock);
    made->filtered = filter->from || filter->to || filter->at || filter->threads || filter->pids ||
                     filter->cpus || filter->regions;
    made->chooses_threads = filter->threads || filter->pids || filter->cpus;

    EBS_TRY(ebs_thread_filter_new(filter->threads, filter->pids, &made->threads));
    EBS_TRY(ebs_region_filter_new(filter->regions, filter->slowest, &made->regions));
    ebs_time_extent extent = {0};
    EBS_TRY(find_members(made, paths, filter, &extent));
    made->losses = g_new0(ebs_losses, ebs_selection_count(made));
    EBS_TRY(choose_cpus(made, filter->cpus));
    if (made->filtered)
        EBS_TRY(check_filters(made, filter, extent));
    *selection = g_steal_pointer(&made);
    return NULL;
}

void ebs_selection_free(ebs_selection *selection)
{
    if (!selection)
        return;
    g_array_unref(selection->members);
    g_clear_pointer(&selection->recordings, g_ptr_array_unref);
    ebs_thread_filter_free(selection->threads);
    ebs_region_filter_free(selection->regions);
    g_free(selection->cpus);
    g_mutex_clear(&selection->lock);
    g_clear_pointer(&selection->first, ebs_result_free);
    g_ptr_array_unref(selection->warnings);
    g_free(selection->losses);
    g_string_chunk_free(selection->texts);
    g_free(selection);
}

size_t ebs_selection_count(const ebs_selection *selection)
{
    return selection->members->len;
}

const char *ebs_selection_path(const ebs_selection *selection, size_t index)
{
    return member_at(selection, index)->path;
}

const ebs_setup *ebs_selection_setup(const ebs_selection *selection, size_t index)
{
    return member_at(selection, index)->setup;
}

const ebs_setup *ebs_selection_origin(const ebs_selection *selection)
{
    return selection->origin;
}

bool ebs_selection_chooses_threads(const ebs_selection *selection)
{
    return selection->chooses_threads;
}

int64_t ebs_selection_interval_ns(const ebs_selection *selection)
{
    return selection->range.interval_ns;
}

const char *ebs_selection_keep(ebs_selection *selection, const char *text)
{
    g_mutex_lock(&selection->lock);
    const char *kept = g_string_chunk_insert_const(selection->texts, text ? text : "");
    g_mutex_unlock(&selection->lock);
    return kept;
}

const ebs_notices *ebs_selection_warnings(const ebs_selection *selection)
{
    return selection->warnings;
}

const ebs_losses *ebs_selection_losses(const ebs_selection *selection, size_t index)
{
    return &selection->losses[index];
}

ebs_error *ebs_selection_open(ebs_selection *selection, size_t index, ebs_view **view)
{
    g_mutex_lock(&selection->lock);
    ebs_result *result = index == 0 ? g_steal_pointer(&selection->first) : NULL;
    g_mutex_unlock(&selection->lock);
    if (!result)
        EBS_TRY(open_member(selection, index, &result));

    int64_t offset_ns = ebs_selection_offset_ns(selection, index);
    const ebs_time_range *range = &selection->range;
    *view = g_new(ebs_view, 1);
    **view = (ebs_view){
        .result = result,
        .from_ns = MAX(range->from_ns - offset_ns, 0),
        .to_ns = range->to_ns == EBS_FOREVER ? EBS_FOREVER : MAX(range->to_ns - offset_ns, 0),
        .offset_ns = offset_ns,
        .threads = ebs_thread_filter_apply(selection->threads, result),
        .cpus = selection->cpus ? g_memdup2(selection->cpus, EBS_MAX_CPUS * sizeof(bool)) : NULL,
        .filtered = selection->filtered,
        .selection = selection,
        .index = index,
    };
    (*view)->regions = ebs_view_regions_new(selection->regions, result, (*view)->threads,
                                            (ebs_window){(*view)->from_ns, (*view)->to_ns});
    return NULL;
}

void ebs_selection_on_close(ebs_selection *selection,
                            void (*closing)(void *context, const ebs_view *view), void *context)
{
    selection->closing = closing;
    selection->closing_context = context;
}

static bool has_more_of_run(const ebs_selection *selection, const ebs_setup *setup)
{
    unsigned count = 0;
    EBS_EACH(const member, each, selection->members)
        count += each->setup->start_realtime_ns == setup->start_realtime_ns &&
                 each->setup->start_clock_ns == setup->start_clock_ns;
    return count > 1;
}

static void keep_findings(const ebs_view *view)
{
    ebs_selection *selection = view->selection;
    const ebs_result *result = view->result;
    g_mutex_lock(&selection->lock);
    selection->losses[view->index] = ebs_result_losses(result);
    if (selection->closing)
        selection->closing(selection->closing_context, view);
    if (ebs_result_was_never_on(result))
        ebs_notice(selection->warnings,
                   "%s: sampling was never on: the run ended in its --delay, or was --paused and "
                   "never resumed",
                   result->path);
    if (result->totals.stop_reason == EBS_STOP_SNAPSHOT &&
        has_more_of_run(selection, result->setup))
        ebs_notice(selection->warnings,
                   "a snapshot is read together with more of the same run, so the time that they "
                   "share counts twice; name one of them");
    for (guint i = 0; i < result->warnings->len; i++)
        ebs_notice(selection->warnings, "%s: %s", result->path, (char *)result->warnings->pdata[i]);
    g_mutex_unlock(&selection->lock);
}

void ebs_view_free(ebs_view *view)
{
    if (!view)
        return;
    keep_findings(view);
    ebs_view_regions_free(view->regions);
    ebs_result_free(view->result);
    g_free(view->threads);
    g_free(view->cpus);
    g_free(view);
}

typedef struct {
    const ebs_view *view;
    ebs_sample_visitor visit;
    void *context;
} filtered_scan;

static void visit_if_selected(void *context, const ebs_sample *sample)
{
    const filtered_scan *scan = context;
    if (ebs_view_has(scan->view, sample->thread, sample->cpu) &&
        ebs_view_regions_keep(scan->view->regions, sample->thread, sample->time_ns))
        scan->visit(scan->context, sample);
}

void ebs_view_scan_samples(const ebs_view *view, ebs_sample_visitor visit, void *context)
{
    filtered_scan scan = {view, visit, context};
    ebs_result_scan_samples(view->result, view->from_ns, view->to_ns, visit_if_selected, &scan);
}

typedef struct {
    const ebs_view_regions *regions;
    ebs_span_visitor visit;
    void *context;
} span_scan;

static void visit_pieces(void *context, const ebs_span *span)
{
    const span_scan *scan = context;
    ebs_view_regions_cut(scan->regions, span, scan->visit, scan->context);
}

void ebs_view_scan_spans(const ebs_view *view, ebs_span_visitor visit, void *context)
{
    span_scan scan = {view->regions, visit, context};
    bool cuts = ebs_view_regions_cut_spans(view->regions);
    ebs_result_scan_spans(view->result, view->from_ns, view->to_ns, view->span_ends,
                          cuts ? visit_pieces : visit, cuts ? &scan : context);
}
