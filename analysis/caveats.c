#include "analysis/caveats.h"

#include <inttypes.h>

#include "base/each.h"
#include "base/units.h"

/* Returns whether the result is now the tally's first. */
static bool count_if(bool condition, ebs_tally *tally, size_t index)
{
    if (!condition || (tally->results++ && tally->first < index))
        return false;
    tally->first = index;
    return true;
}

static bool overlaps(const ebs_view *view, int64_t start_ns, int64_t end_ns)
{
    return MAX(start_ns, view->from_ns) < MIN(end_ns, view->to_ns);
}

static bool find_pause(const ebs_view *view, ebs_window *pause)
{
    const GArray *windows = view->result->windows;
    for (guint i = 1; i < windows->len; i++) {
        int64_t start_ns = g_array_index(windows, ebs_window, i - 1).end_ns;
        int64_t end_ns = g_array_index(windows, ebs_window, i).start_ns;
        *pause = (ebs_window){start_ns + view->offset_ns, end_ns + view->offset_ns};
        if (overlaps(view, start_ns, end_ns))
            return true;
    }
    return false;
}

static uint64_t lost_switches(const ebs_view *view)
{
    uint64_t records = 0;
    EBS_EACH(const ebs_gap, gap, view->result->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && overlaps(view, gap->start_ns, gap->end_ns))
            records += gap->records;
    return records;
}

void ebs_caveats_add(ebs_caveats *caveats, size_t index, const ebs_view *view)
{
    const ebs_setup *setup = view->result->setup;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&caveats->lock);
    count_if(!setup->has_lifetimes, &caveats->no_lifetimes, index);
    count_if(!setup->has_switches, &caveats->no_switches, index);
    if (!setup->has_switches)
        return;
    count_if(!setup->has_next_threads, &caveats->no_next_threads, index);
    count_if(!setup->has_wakers, &caveats->no_wakers, index);
    ebs_window pause = {0};
    if (count_if(find_pause(view, &pause), &caveats->paused, index))
        caveats->first_pause = pause;
    uint64_t lost = lost_switches(view);
    count_if(lost > 0, &caveats->lost, index);
    caveats->lost_records += lost;
    caveats->most_stolen_ns = MAX(caveats->most_stolen_ns, view->result->totals.stolen_ns);
}

char *ebs_tally_name(const ebs_tally *tally, const ebs_selection *selection)
{
    const char *path = ebs_selection_path(selection, tally->first);
    return tally->results > 1 ? g_strdup_printf("%s and %zu more", path, tally->results - 1)
                              : g_strdup(path);
}

void ebs_caveats_explain(const ebs_caveats *caveats, const ebs_selection *selection,
                         ebs_notices *notices)
{
    if (caveats->paused.results) {
        g_autofree char *name = ebs_tally_name(&caveats->paused, selection);
        ebs_notice(notices, "%s: paused time is left out; the first pause is from %.3fs to %.3fs",
                   name, ebs_seconds(caveats->first_pause.start_ns),
                   ebs_seconds(caveats->first_pause.end_ns));
    }
    if (caveats->lost.results) {
        g_autofree char *name = ebs_tally_name(&caveats->lost, selection);
        ebs_notice(notices,
                   "%s: %" PRIu64 " records were lost; the time that they covered is unknown, and "
                   "its switches are not counted",
                   name, caveats->lost_records);
    }
    if (caveats->most_stolen_ns)
        ebs_notice(notices,
                   "the hypervisor stole %s%.2fs from the recorded CPUs; it counts as running time "
                   "here, but not on a thread's own CPU clock",
                   ebs_selection_count(selection) > 1 ? "up to " : "",
                   ebs_seconds((int64_t)caveats->most_stolen_ns));
}

ebs_error *ebs_require_switches(const ebs_selection *selection, ebs_notices *notices)
{
    ebs_tally lacking = {0};
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        count_if(!ebs_selection_setup(selection, i)->has_switches, &lacking, i);
    if (!lacking.results)
        return NULL;
    g_autofree char *name = ebs_tally_name(&lacking, selection);
    if (lacking.results == ebs_selection_count(selection))
        return ebs_error_failed("%s: no context switches were recorded; record again without "
                                "--no-switches",
                                name);
    ebs_notice(notices, "%s: left out, having been recorded with --no-switches", name);
    return NULL;
}
