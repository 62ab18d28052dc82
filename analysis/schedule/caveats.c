#include "analysis/schedule/caveats.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/describe.h"
#include "base/each.h"
#include "base/units.h"

/* A virtual machine always loses a little, which only `info` gives. The kernel counts it in ticks
 * of 10 ms. */
#define NOTABLE_STOLEN_SHARE 0.02
#define NOTABLE_STOLEN_NS (20.0 * EBS_MS)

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

/* Returns whether there is a gap, which may have no count. */
static bool count_lost_switches(const ebs_view *view, uint64_t *records)
{
    bool found = false;
    EBS_EACH(const ebs_gap, gap, view->result->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && overlaps(view, gap->start_ns, gap->end_ns)) {
            found = true;
            *records += gap->records;
        }
    return found;
}

void ebs_caveats_add(ebs_caveats *caveats, size_t index, const ebs_view *view)
{
    const ebs_setup *setup = view->result->setup;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&caveats->lock);
    ebs_tally_count(&caveats->no_lifetimes, index, !setup->has_lifetimes);
    ebs_tally_count(&caveats->no_switches, index, !setup->has_switches);
    if (!setup->has_switches)
        return;
    ebs_tally_count(&caveats->no_next_threads, index, !setup->has_next_threads);
    ebs_tally_count(&caveats->no_wakers, index, !setup->has_wakers);
    ebs_window pause = {0};
    if (ebs_tally_count(&caveats->paused, index, find_pause(view, &pause)))
        caveats->first_pause = pause;
    ebs_tally_count(&caveats->lost, index, count_lost_switches(view, &caveats->lost_records));
    const ebs_result *result = view->result;
    double cpu_ns =
        (double)(result->sampling_end_ns - result->sampling_start_ns) * setup->cpus->len;
    if ((double)result->totals.stolen_ns >= fmax(NOTABLE_STOLEN_SHARE * cpu_ns, NOTABLE_STOLEN_NS))
        caveats->most_stolen_ns = MAX(caveats->most_stolen_ns, result->totals.stolen_ns);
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
        g_autofree char *count = g_strdup_printf("%" PRIu64, caveats->lost_records);
        ebs_notice(notices,
                   "%s: %s records were lost; the time that they covered is unknown, and "
                   "its switches are not counted",
                   name, caveats->lost_records ? count : "some");
    }
    if (caveats->most_stolen_ns)
        ebs_notice(notices,
                   "the hypervisor stole %s%.2fs from the recorded CPUs; it counts as running time "
                   "here, but not on a thread's own CPU clock",
                   ebs_selection_count(selection) > 1 ? "up to " : "",
                   ebs_seconds((int64_t)caveats->most_stolen_ns));
}

void ebs_note_stackless_waits(const ebs_selection *selection, ebs_notices *notices)
{
    ebs_tally stackless = {0};
    bool attached = false;
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        if (ebs_tally_count(&stackless, i, setup->has_switches && !setup->has_switch_stacks))
            attached = setup->has_wait_addresses;
    }
    g_autofree char *name = ebs_tally_name(&stackless, selection);
    if (stackless.results)
        ebs_notice(notices,
                   "%s: waits%s have no stacks, and are all under [no stack]; record with "
                   "--switch-stacks to see where threads wait",
                   name, attached ? " that began after ebs attached" : "");
}

ebs_error *ebs_require_switches(const ebs_selection *selection, ebs_notices *notices)
{
    ebs_tally lacking = {0};
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        ebs_tally_count(&lacking, i, !ebs_selection_setup(selection, i)->has_switches);
    if (!lacking.results)
        return NULL;
    g_autofree char *name = ebs_tally_name(&lacking, selection);
    if (lacking.results == ebs_selection_count(selection))
        return ebs_error_failed("%s: no context switches were recorded; record again %s", name,
                                ebs_switches_remedy(ebs_selection_setup(selection, 0)));
    ebs_notice(notices, "%s: left out, having been recorded with --no-switches", name);
    return NULL;
}
