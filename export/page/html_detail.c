/* Decides how much detail a page can hold, by counting what there is. */
#include <inttypes.h>

#include "base/units.h"
#include "export/page/html_page.h"
#include "result/segments.h"

enum {
    POWERS = 63,
    /* A thread's sum has a row for each of running, waiting, runnable and preempted. */
    ROWS_PER_SUM = 4,
    /* Three events are made from switches, and together they get less room than the samples. */
    SWITCH_EVENT_SHARE = 4,
    /* The times of merged samples need not be much finer than the slices that are left. */
    STEPS_PER_SHORTEST_SPAN = 64
};

typedef struct {
    const ebs_view *view;
    uint64_t samples;
    uint64_t spans;
    double cpu_ns; /* the length of all CPU lanes */
    /* The spans that are shorter than 2 to each power, but not than the one before. */
    uint64_t counts[POWERS + 1];
    double times[POWERS + 1];
} census;

static void count_sample(void *context, const ebs_sample *sample G_GNUC_UNUSED)
{
    ((census *)context)->samples++;
}

static void count_span(void *context, const ebs_span *whole)
{
    census *seen = context;
    ebs_span span;
    if (!ebs_export_clip(seen->view, whole, &span))
        return;
    guint power = g_bit_storage(span.end_ns - span.start_ns);
    seen->spans++;
    seen->counts[power]++;
    seen->times[power] += (double)(span.end_ns - span.start_ns);
}

/* The least power of two for which summing the shorter spans leaves about `rows` at most. */
static int64_t shortest_span(const census *seen, uint64_t rows)
{
    double long_spans = (double)seen->spans, short_ns = 0;
    int64_t width = 1;
    for (int power = 0; power < POWERS - 1; power++, width *= 2) {
        long_spans -= (double)seen->counts[power];
        short_ns += seen->times[power];
        /* A long span ends a sum early, and any other sum is at least half the width. */
        double sums = (ROWS_PER_SUM * short_ns + seen->cpu_ns) * 2 / (double)width;
        if (long_spans * (1 + ROWS_PER_SUM) + sums <= (double)rows)
            break;
    }
    return width;
}

static uint64_t per_row(uint64_t count, uint64_t rows)
{
    return count ? (count - 1) / MAX(rows, 1) + 1 : 1;
}

static void say_thinned(const ebs_html_detail *detail, uint64_t limit, ebs_notices *notices)
{
    g_autoptr(GString) what = g_string_new(NULL);
    if (detail->samples_per_row > 1)
        g_string_printf(what, "a mark stands for up to %" PRIu64 " samples%s",
                        detail->samples_per_row, detail->shortest_span_ns ? ", and " : "");
    if (detail->shortest_span_ns)
        g_string_append_printf(what, "slices shorter than %.4g ms are shown only as utilisation",
                               (double)detail->shortest_span_ns / EBS_MS);
    ebs_notice(
        notices,
        "the page is thinned, as there are more than %" PRIu64 " samples or switches: %s. "
        "Totals by function and thread are exact for the whole recording, and estimates for "
        "a selected time or CPU. For all the detail, narrow it with --from, --to or --thread",
        limit, what->str);
}

ebs_error *ebs_html_choose_detail(ebs_selection *selection, uint64_t limit, ebs_html_detail *detail,
                                  ebs_notices *notices)
{
    census seen = {0};
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        seen.view = view;
        ebs_result_pass_over_stacks(view->result, true);
        ebs_view_scan_samples(view, count_sample, &seen);
        ebs_view_scan_spans(view, count_span, &seen);
        ebs_window range = ebs_html_range(view);
        seen.cpu_ns += (double)(range.end_ns - range.start_ns) * view->result->setup->cpus->len;
    }
    uint64_t switches = seen.spans / 2;
    *detail = (ebs_html_detail){
        .thinned = seen.samples > limit || switches > limit,
        .samples_per_row = per_row(seen.samples, limit),
        .switches_per_row = per_row(switches + seen.samples, limit / SWITCH_EVENT_SHARE),
        .shortest_span_ns = switches > limit ? shortest_span(&seen, limit) : 0,
    };
    detail->merged_step_ns = detail->shortest_span_ns / STEPS_PER_SHORTEST_SPAN;
    if (detail->thinned)
        say_thinned(detail, limit, notices);
    return NULL;
}
