#include "cli/print/timeline_drawing.h"

#include "cli/print/group_columns.h"
#include "cli/print/strips.h"

enum {
    MOST_THREADS_DRAWN = 20
};

const char *ebs_series_scope(const ebs_series *series, bool selected)
{
    if (selected)
        return "selection";
    return series->whole_machine ? "machine" : "application";
}

/* Each series over the whole timeline. */
static GArray *summarize(const ebs_timeline *timeline)
{
    GArray *wholes = g_array_new(FALSE, FALSE, sizeof(ebs_timeline_row));
    for (guint i = 0; i < timeline->series->len; i++) {
        ebs_timeline_row row;
        if (ebs_timeline_read(timeline, &g_array_index(timeline->series, ebs_series, i), 0,
                              timeline->intervals, &row))
            g_array_append_val(wholes, row);
    }
    return wholes;
}

static double level_at(const ebs_timeline *timeline, const ebs_series *series, int64_t first,
                       int64_t end)
{
    ebs_timeline_row row;
    if (!ebs_timeline_read(timeline, series, first, end, &row))
        return EBS_LEVEL_ABSENT;
    if (row.pct[EBS_STATE_UNKNOWN] > 0)
        return EBS_LEVEL_UNKNOWN;
    return (row.pct[EBS_STATE_RUNNING] + row.pct[EBS_STATE_OUTSIDE]) / 100;
}

static void print_heading(FILE *out, const GArray *wholes, bool selected, double full)
{
    guint of_machine = 0;
    for (guint i = 0; i < wholes->len; i++)
        of_machine += g_array_index(wholes, ebs_timeline_row, i).series->whole_machine;
    const char *scope = of_machine ? "the whole machine" : "the application alone";
    if (of_machine && of_machine < wholes->len)
        scope = "the whole machine in some results, the application alone in others";
    fprintf(out, "CPU use of %s; a full bar is %.0f%%\n", selected ? "the selected threads" : scope,
            100 * full);
}

void ebs_draw_timeline(FILE *out, const ebs_timeline *timeline, const ebs_selection *selection,
                       bool selected)
{
    g_autoptr(GArray) wholes = summarize(timeline);
    guint drawn = wholes->len;
    if (drawn == 0)
        return;
    if ((timeline->grouping & EBS_BY_PROCESS) && drawn > MOST_THREADS_DRAWN) {
        g_array_sort(wholes, ebs_timeline_busiest_first);
        drawn = MOST_THREADS_DRAWN;
    }

    int64_t step = (timeline->intervals - 1) / EBS_STRIP_WIDTH + 1;
    int64_t count = (timeline->intervals - 1) / step + 1;
    g_autofree double *levels = g_new(double, (size_t)count *drawn);
    double full = 1;
    for (int64_t i = 0; i < drawn * count; i++) {
        const ebs_series *series = g_array_index(wholes, ebs_timeline_row, i / count).series;
        levels[i] = level_at(timeline, series, i % count * step, (i % count + 1) * step);
        full = fmax(full, ceil(levels[i] - 0.05));
    }
    for (int64_t i = 0; i < drawn * count; i++)
        levels[i] /= full;

    print_heading(out, wholes, selected, full);
    ebs_group_columns columns =
        ebs_group_columns_for(selection, timeline->grouping, EBS_FORMAT_TABLE);
    ebs_strips *strips = ebs_strips_new(timeline->start_ns, step * timeline->interval_ns, count);
    for (guint i = 0; i < drawn; i++) {
        const ebs_timeline_row *whole = &g_array_index(wholes, ebs_timeline_row, i);
        double pct = ebs_timeline_of_cpus(timeline)
                         ? whole->average_pct
                         : whole->pct[EBS_STATE_RUNNING] + whole->pct[EBS_STATE_OUTSIDE];
        g_autofree char *title = ebs_group_title(&columns, &whole->series->group);
        g_autofree char *note = isnan(pct) ? g_strdup("") : g_strdup_printf("%5.1f%%", pct);
        ebs_strips_add(strips, title, &levels[i * count], note);
    }
    ebs_strips_finish(strips, out);
    if (drawn < wholes->len)
        fprintf(out, "These are the %u busiest of %u; choose others with --thread or --pid\n",
                drawn, wholes->len);
}
