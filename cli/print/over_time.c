#include "cli/print/over_time.h"

#include <inttypes.h>

#include "analysis/profile/sample_rates.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/print/strips.h"
#include "cli/print/timeline_drawing.h"

/* Calibration evens out the number of samples, so their weights are what is drawn. */
static void add_event(ebs_strips *strips, const ebs_recorded_event *event,
                      const ebs_sample_bin *bins)
{
    double levels[EBS_STRIP_WIDTH], peak = 0;
    uint64_t samples = 0;
    for (size_t i = 0; i < EBS_STRIP_WIDTH; i++) {
        samples += bins[i].samples;
        if (!bins[i].recorded_ns)
            levels[i] = EBS_LEVEL_ABSENT;
        else if (bins[i].lost)
            levels[i] = EBS_LEVEL_UNKNOWN;
        else
            levels[i] = (double)bins[i].weight / ebs_seconds(bins[i].recorded_ns);
        peak = fmax(peak, levels[i]);
    }
    for (size_t i = 0; peak > 0 && i < EBS_STRIP_WIDTH; i++)
        levels[i] /= peak;
    g_autofree char *title = ebs_text_printable(event->name);
    g_autofree char *height = event->is_clock ? g_strdup_printf("%.2f CPUs", peak / EBS_SECOND)
                                              : g_strdup_printf("%.0f/s", peak);
    g_autofree char *note = g_strdup_printf("%" PRIu64 " samples, peak %s", samples, height);
    ebs_strips_add(strips, title, levels, note);
}

static void draw_samples(FILE *out, const ebs_view *view)
{
    const ebs_result *result = view->result;
    /* Round, so that the axis reads well. */
    int64_t start_ns = result->sampling_start_ns / EBS_MS * EBS_MS;
    int64_t grain_ns = EBS_MS / EBS_STRIP_WIDTH;
    int64_t step_ns = ((result->sampling_end_ns - start_ns) / EBS_MS + 1) * grain_ns;
    g_autofree ebs_sample_bin *bins =
        ebs_view_bin_samples(view, start_ns, step_ns, EBS_STRIP_WIDTH);
    fputs("Samples over time, by the events that they stand for\n", out);
    ebs_strips *strips = ebs_strips_new(start_ns, step_ns, EBS_STRIP_WIDTH);
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        add_event(strips, ebs_result_event(result, id), &bins[id * EBS_STRIP_WIDTH]);
    ebs_strips_finish(strips, out);
}

static ebs_error *draw_utilisation(FILE *out, ebs_selection *selection)
{
    enum {
        MOST_CPUS_DRAWN = 16
    };
    ebs_timeline_request request = {.grouping = EBS_BY_HOST, .most_intervals = EBS_STRIP_WIDTH};
    if (ebs_selection_origin(selection)->cpus->len <= MOST_CPUS_DRAWN)
        request.grouping |= EBS_BY_CPU;
    ebs_caveats caveats = {0};
    g_autoptr(ebs_timeline) timeline = NULL;
    EBS_TRY(ebs_timeline_new(selection, &request, &caveats, &timeline));
    ebs_draw_timeline(out, timeline, selection, false);
    return NULL;
}

ebs_error *ebs_print_over_time(FILE *out, const char *result_path)
{
    g_autoptr(ebs_selection) selection = NULL;
    EBS_TRY(ebs_selection_new((const char *[]){result_path, NULL}, NULL, &selection));
    if (ebs_selection_origin(selection)->events->len == 0)
        return draw_utilisation(out, selection);
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_selection_open(selection, 0, &view));
    draw_samples(out, view);
    return NULL;
}
