#include "cli/top/figures.h"

#include <string.h>

#include "analysis/measures.h"
#include "analysis/schedule/thread_times.h"
#include "base/each.h"
#include "base/figures.h"
#include "base/strangers.h"
#include "base/units.h"

const ebs_key *ebs_top_key(ebs_key_bit bit)
{
    const ebs_key *key = ebs_keys;
    while (key->bit != bit)
        key++;
    return key;
}

/* The snapshot's path would mean nothing to the user. */
static char *without_path(const char *message, const char *path)
{
    GString *text = g_string_new(message);
    g_string_replace(text, path, "the recording", 0);
    return g_string_free(text, FALSE);
}

static ebs_error *select_window(ebs_top_figures *figures, const ebs_top_settings *settings,
                                const char *path)
{
    const ebs_top_query *query = &figures->query;
    g_autofree char *length = ebs_format_duration(settings->window_ns);
    g_autofree char *from = g_strconcat("-", length, NULL);
    char *thread[] = {(char *)query->thread, NULL}, *pid[] = {(char *)query->pid, NULL};
    char *cpu[] = {(char *)query->cpu, NULL}, *region[] = {(char *)query->region, NULL};
    ebs_filter filter = settings->reading->filter;
    filter.from = from;
    filter.threads = *thread ? thread : filter.threads;
    filter.pids = *pid ? pid : filter.pids;
    filter.cpus = *cpu ? cpu : filter.cpus;
    filter.regions = *region ? region : filter.regions;
    return ebs_selection_new((const char *[]){path, NULL}, &filter, &figures->selection);
}

static void read_view(void *context, const ebs_view *view)
{
    ebs_top_figures *figures = context;
    const ebs_result *result = view->result;
    figures->end_ns = result->totals.time_ns;
    figures->losses = (ebs_losses){0};
    EBS_EACH(const ebs_gap, gap, result->gaps) {
        if (gap->end_ns < view->from_ns)
            continue;
        figures->losses.records += gap->records;
        figures->losses.samples += gap->kind == EBS_LOST_SAMPLES ? gap->records : 0;
        figures->losses.uncounted |= !gap->records;
    }
    for (guint i = 0; i < result->notices->len; i++)
        ebs_notice(figures->doubts, "%s", (char *)result->notices->pdata[i]);
}

/* The recorded names are enough for most queries, and debug information is slow to load. */
static ebs_locator *choose_locator(const ebs_reading_options *reading, ebs_key_set keys)
{
    bool needed = reading->stack_filter || reading->symbol_paths ||
                  keys & (EBS_BY_LINE | EBS_BY_DATA | EBS_BY_CACHE_LINE);
    return needed ? reading->locator : NULL;
}

static ebs_error *sum_weights(ebs_top_figures *figures, const ebs_reading_options *reading)
{
    const ebs_top_query *asked = &figures->query;
    ebs_stack_options options = reading->stack_options;
    options.around = asked->function;
    EBS_TRY(ebs_stack_filter_new(&options, &figures->filter));
    ebs_query query = {
        .keys = asked->key ? asked->key->bit : EBS_BY_HOST,
        .shape = asked->function ? EBS_AROUND : EBS_FLAT,
        .event = asked->key && ebs_derived_measure(asked->event) ? asked->event : NULL,
        .filter = figures->filter,
    };
    query.locator = choose_locator(reading, query.keys);
    query.recorded_names = !reading->symbol_paths && !(query.keys & EBS_BY_LINE);
    ebs_selection_on_close(figures->selection, read_view, figures);
    EBS_TRY(ebs_profile_new(figures->selection, &query, &figures->profile));
    ebs_selection_on_close(figures->selection, NULL, NULL);
    /* Counters are read at other moments than snapshots are taken, so little can be said here about
     * what is unsampled. */
    ebs_quality_doubts(&figures->profile->quality,
                       EBS_SHOWS_INCOMPLETE | EBS_SHOWS_LOSSES | EBS_SHOWS_UNSAMPLED,
                       figures->doubts);
    return NULL;
}

static ebs_error *sum_switches(ebs_top_figures *figures, int64_t window_ns)
{
    ebs_caveats caveats = {0};
    const ebs_key *key = figures->query.key;
    if (key && key->bit & (EBS_BY_THREAD | EBS_BY_PROCESS))
        EBS_TRY(ebs_sum_thread_times(figures->selection, ebs_keys_implied(key->bit), false,
                                     &caveats, figures->times));
    ebs_timeline_request request = {ebs_keys_implied(EBS_BY_CPU), window_ns, .from_range = true};
    EBS_TRY(ebs_timeline_new(figures->selection, &request, &caveats, &figures->timeline));
    EBS_EACH(const ebs_series, series, figures->timeline->series) {
        ebs_timeline_row row;
        if (ebs_timeline_read(figures->timeline, series, 0, figures->timeline->intervals, &row))
            g_array_append_val(figures->cpus, row);
    }
    return NULL;
}

static ebs_error *analyse(ebs_top_figures *figures, const ebs_top_settings *settings,
                          const char *path)
{
    g_autoptr(ebs_error) error = select_window(figures, settings, path);
    if (error && error->kind != EBS_ERROR_USAGE)
        return g_steal_pointer(&error);
    if (error) { /* a thread may be yet to start */
        figures->is_off = g_str_has_prefix(error->message, "--from");
        figures->mismatch = figures->is_off ? g_strdup("sampling is off, for --delay or a pause")
                                            : without_path(error->message, path);
        return NULL;
    }
    EBS_TRY(sum_weights(figures, settings->reading));
    return ebs_selection_origin(figures->selection)->has_switches
               ? sum_switches(figures, settings->window_ns)
               : NULL;
}

ebs_error *ebs_top_figures_new(const ebs_top_settings *settings, int snapshot,
                               const ebs_top_query *query, ebs_top_figures **out)
{
    g_autoptr(ebs_top_figures) figures = g_new(ebs_top_figures, 1);
    *figures = (ebs_top_figures){.query = *query,
                                 .times = g_array_new(FALSE, FALSE, sizeof(ebs_thread_times)),
                                 .cpus = g_array_new(FALSE, FALSE, sizeof(ebs_timeline_row)),
                                 .doubts = ebs_notices_new()};
    g_autofree char *path = ebs_descriptor_path(snapshot);
    g_autoptr(ebs_error) error = analyse(figures, settings, path);
    if (error) {
        g_autofree char *message = without_path(error->message, path);
        return ebs_error_new(error->kind, "%s", message);
    }
    *out = g_steal_pointer(&figures);
    return NULL;
}

void ebs_top_figures_free(ebs_top_figures *figures)
{
    if (!figures)
        return;
    g_free(figures->mismatch);
    g_array_unref(figures->times);
    g_array_unref(figures->cpus);
    g_ptr_array_unref(figures->doubts);
    ebs_timeline_free(figures->timeline);
    ebs_profile_free(figures->profile);
    ebs_stack_filter_free(figures->filter);
    ebs_selection_free(figures->selection);
    g_free(figures);
}

uint32_t ebs_top_series(const ebs_top_figures *figures)
{
    guint series = 0;
    g_ptr_array_find_with_equal_func(figures->profile->events, figures->query.event, g_str_equal,
                                     &series);
    return series;
}

char *ebs_top_describe_window(const ebs_top_figures *figures)
{
    const ebs_setup *setup = ebs_selection_origin(figures->selection);
    time_t local = (setup->start_realtime_ns + figures->end_ns) / EBS_SECOND + setup->utc_offset_s;
    struct tm day;
    gmtime_r(&local, &day);
    return g_strdup_printf("%02d:%02d:%02d  last %.1f s  %s", day.tm_hour, day.tm_min, day.tm_sec,
                           ebs_seconds(figures->profile->quality.elapsed_ns), setup->target);
}

char *ebs_top_describe_event(const ebs_top_figures *figures, uint32_t series)
{
    const ebs_profile *profile = figures->profile;
    if (series >= profile->events->len)
        return g_strdup("no event is sampled");
    const ebs_event_quality *event = ebs_profile_event(profile, series);
    const ebs_sums *whole = &profile->whole[series];
    GString *text = g_string_new(event->name);
    g_string_append_printf(text, ": %s",
                           ebs_weight_figure((double)whole->self, event->is_clock).text);
    if (!profile->from_switches)
        g_string_append_printf(text, " in %s sample%s%s", ebs_count_figure(whole->samples).text,
                               ebs_plural(whole->samples),
                               event->without_kernel ? " of user code" : "");
    return g_string_free(text, FALSE);
}

char *ebs_top_describe_losses(const ebs_top_figures *figures, uint64_t lost)
{
    g_autofree char *now = ebs_describe_losses(&figures->losses);
    return lost > figures->losses.records
               ? g_strdup_printf("%s, %s since the start", now, ebs_count_figure(lost).text)
               : g_steal_pointer(&now);
}
