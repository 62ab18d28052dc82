#include "cli/print/trust.h"

#include <math.h>

#include "analysis/profile/shares.h"
#include "base/each.h"
#include "cli/command.h"
#include "cli/print/figures.h"

static ebs_notices *list_doubts(const ebs_profile *profile, unsigned shown)
{
    ebs_notices *doubts = ebs_notices_new();
    ebs_profile_note_filter(profile, doubts);
    ebs_quality_doubts(&profile->quality, shown, doubts);
    EBS_EACH(const ebs_series_ratio, ratio, profile->ratios)
        if (ratio->mixed_in_rows)
            ebs_notice(doubts,
                       "%s is left empty, since some results have only one of its events; "
                       "--by file keeps them apart",
                       ratio->name);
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
        if (event->counted)
            g_string_append_printf(line, "; %s of the %s counted%s is unsampled",
                                   ebs_pct_figure(ebs_unsampled_pct(event)).text,
                                   ebs_weight_figure((double)event->counted, event->is_clock).text,
                                   profile->filtered || profile->query.filter ? " in the whole run"
                                                                              : "");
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

void ebs_print_trust(FILE *out, const ebs_profile *profile)
{
    for (guint i = 0; i < profile->events->len; i++)
        print_event(out, profile, i);
    EBS_EACH(const ebs_series_ratio, ratio, profile->ratios) {
        ebs_figure whole =
            ebs_ratio_figure(ebs_profile_ratio(profile, profile->whole, ratio, false));
        const char *lack = ratio->mixed_in_whole ? "not known" : "too few samples";
        ebs_print_line(out, "%s: %s (%s per %s)", ratio->name, *whole.text ? whole.text : lack,
                       (char *)profile->events->pdata[ratio->of],
                       (char *)profile->events->pdata[ratio->per]);
    }
    print_recording(out, profile);
    g_autoptr(ebs_notices) doubts = list_doubts(profile, EBS_SHOWS_LOSSES | EBS_SHOWS_UNSAMPLED);
    for (guint i = 0; i < doubts->len; i++)
        ebs_print_line(out, "%s", (char *)doubts->pdata[i]);
}
