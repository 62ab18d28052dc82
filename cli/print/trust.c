#include "cli/print/trust.h"

#include <math.h>

#include "analysis/measures.h"
#include "analysis/profile/nameless.h"
#include "analysis/profile/shares.h"
#include "analysis/schedule/caveats.h"
#include "base/each.h"
#include "cli/command.h"
#include "cli/print/figures.h"
#include "cli/print/metrics.h"

enum {
    MOST_SILENT_LINES = 3 /* a wildcard can bring many events with nothing to say */
};

static ebs_notices *list_doubts(const ebs_profile *profile, unsigned shown)
{
    ebs_notices *doubts = ebs_notices_new();
    ebs_profile_note_filter(profile, doubts);
    const ebs_measure *derived = ebs_derived_measure(profile->query.event);
    if (derived && derived->by_total && profile->query.keys & EBS_BY_PLACE)
        ebs_note_stackless_waits(profile->selection, doubts);
    ebs_quality_doubts(&profile->quality, shown, doubts);
    ebs_note_nameless_module(profile, doubts);
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        if (metric->mixed_in_rows)
            ebs_notice(doubts,
                       "%s is left empty, since some results have only one of its events; "
                       "--by file keeps them apart",
                       metric->name);
    return doubts;
}

ebs_notices *ebs_profile_doubts(const ebs_profile *profile)
{
    return list_doubts(profile, 0);
}

static void print_event(FILE *out, const ebs_profile *profile, guint series)
{
    const ebs_event_quality *event = ebs_profile_event(profile, series);
    const ebs_sums *whole = &profile->whole[series];
    g_autoptr(GString) line = g_string_new(profile->events->pdata[series]);
    ebs_figure weight = ebs_weight_figure((double)whole->self, event->is_clock);
    if (profile->from_switches) {
        g_string_append_printf(
            line, ": %s, of which preemption %s and synchronization %s", weight.text,
            ebs_pct_figure(ebs_profile_pct(profile, 0, whole[EBS_SERIES_PREEMPTION].self)).text,
            ebs_pct_figure(ebs_profile_pct(profile, 0, whole[EBS_SERIES_SYNCHRONIZATION].self))
                .text);
    } else {
        if (whole->samples)
            g_string_append_printf(line, ": %s in %s sample%s", weight.text,
                                   ebs_count_figure(whole->samples).text,
                                   ebs_plural(whole->samples));
        else
            g_string_append(line, ": no samples");
        g_string_append(line, event->without_kernel == event->results ? " of user code" : "");
        const char *scope =
            profile->quality.is_part_of_run ? " in the files read" : " in the whole run";
        if (event->counted)
            g_string_append_printf(line, "; %s of the %s counted%s is unsampled",
                                   ebs_pct_figure(ebs_unsampled_pct(event)).text,
                                   ebs_weight_figure((double)event->counted, event->is_clock).text,
                                   profile->filtered || profile->query.filter ? scope : "");
    }
    ebs_print_line(out, "%s", line->str);
}

static void print_recording(FILE *out, const ebs_profile *profile)
{
    const ebs_quality *quality = &profile->quality;
    if (quality->results > 1)
        fprintf(out, "%s results; ", ebs_count_figure(quality->results).text);
    g_autofree char *lost = ebs_describe_losses(&quality->losses);
    fputs(lost, out);
    /* Rounded down, so that 100% means all. */
    if (quality->samples_with_stacks && !profile->from_switches)
        fprintf(out, "; %.1f%% of stacks are whole",
                floor(1000.0 * (double)quality->complete_stacks /
                      (double)quality->samples_with_stacks) /
                    10);
    fputc('\n', out);
}

static bool never_happened(const ebs_profile *profile, guint series)
{
    const ebs_event_quality *event = ebs_profile_event(profile, series);
    return !profile->whole[series].samples && !event->counted && event->least_running > 0 &&
           !profile->filtered && !profile->quality.imported &&
           !ebs_profile_only_feeds_metrics(profile, series);
}

void ebs_print_trust(FILE *out, const ebs_profile *profile)
{
    unsigned unlisted = 0, silent = 0;
    for (guint i = 0; i < profile->events->len; i++)
        silent += never_happened(profile, i);
    for (guint i = 0; i < profile->events->len; i++) {
        if (ebs_profile_only_feeds_metrics(profile, i))
            unlisted++;
        else if (silent <= MOST_SILENT_LINES || !never_happened(profile, i))
            print_event(out, profile, i);
    }
    if (silent > MOST_SILENT_LINES)
        fprintf(out, "%u events never happened: see 'ebs info'\n", silent);
    if (unlisted)
        fprintf(out, "%u more event%s for the metrics: see 'ebs info'\n", unlisted,
                ebs_plural(unlisted));
    ebs_print_metrics(out, profile);
    print_recording(out, profile);
    g_autoptr(ebs_notices) doubts = list_doubts(profile, EBS_SHOWS_LOSSES | EBS_SHOWS_UNSAMPLED);
    for (guint i = 0; i < doubts->len; i++)
        ebs_print_line(out, "%s", (char *)doubts->pdata[i]);
}
