#include "cli/print/trust.h"

#include <math.h>

#include "analysis/profile/shares.h"
#include "base/each.h"
#include "cli/command.h"
#include "cli/print/figures.h"

/* Each thread leaves part of a period unsampled, so a little always is. */
#define NOTABLE_UNSAMPLED_PCT 10

char *ebs_describe_losses(const ebs_losses *losses)
{
    GString *text = g_string_new(ebs_losses_any(losses) ? "" : "no records lost");
    if (losses->records)
        g_string_append_printf(text, "%s record%s lost (%s among the samples)",
                               ebs_count_figure(losses->records).text, ebs_plural(losses->records),
                               ebs_count_figure(losses->samples).text);
    if (losses->dropped)
        g_string_append_printf(text, "%s%s sample%s dropped by the kernel", text->len ? ", " : "",
                               ebs_count_figure(losses->dropped).text, ebs_plural(losses->dropped));
    if (losses->uncounted)
        g_string_append_printf(text, "%san unknown number of records missing",
                               text->len ? ", " : "");
    return g_string_free(text, FALSE);
}

static double unsampled_pct(const ebs_event_coverage *event)
{
    return event->counted ? 100.0 * (double)event->unsampled / (double)event->counted : 0;
}

static void doubt_event(const ebs_profile *profile, guint series, ebs_notices *doubts)
{
    const char *name = profile->events->pdata[series];
    const ebs_event_coverage *event = ebs_profile_event(profile, series);
    if (event->results < profile->coverage.results)
        ebs_notice(doubts, "%s is in only %u of the %u results", name, event->results,
                   profile->coverage.results);
    if (event->without_kernel && event->without_kernel < event->results)
        ebs_notice(doubts, "%s leaves out kernel code in %u of its %u results", name,
                   event->without_kernel, event->results);
    if (event->throttles)
        ebs_notice(doubts, "the kernel throttled %s %s time%s, for %s; lower --rate", name,
                   ebs_count_figure(event->throttles).text, ebs_plural(event->throttles),
                   ebs_weight_figure((double)event->throttled_ns, true).text);
    if (event->least_running < 0.9995)
        ebs_notice(doubts, "%s had a counter for %s of the time, and is scaled up to match", name,
                   ebs_pct_figure(100 * event->least_running).text);
}

static void note_filter(const ebs_profile *profile, ebs_notices *doubts)
{
    double left = (double)profile->whole[0].self, whole = left + (double)profile->left_out;
    if (!profile->query.filter || whole == 0)
        return;
    ebs_notice(doubts, "%s leaves %s of the whole %s of %s%s",
               ebs_stack_filter_describe(profile->query.filter),
               ebs_pct_figure(100 * left / whole).text,
               ebs_weight_figure(whole, ebs_profile_event(profile, 0)->is_clock).text,
               (char *)profile->events->pdata[0],
               left > 0 && left < whole ? "; shares are of what is left" : "");
}

static ebs_notices *list_doubts(const ebs_profile *profile)
{
    const ebs_coverage *coverage = &profile->coverage;
    ebs_notices *doubts = ebs_notices_new();
    note_filter(profile, doubts);
    if (coverage->incomplete && coverage->results == 1)
        ebs_notice(doubts, "the result is incomplete, so these figures cover only part of the run");
    else if (coverage->incomplete)
        ebs_notice(doubts, "%u of the %u results %s incomplete", coverage->incomplete,
                   coverage->results, coverage->incomplete == 1 ? "is" : "are");
    for (guint i = 0; i < profile->events->len; i++)
        doubt_event(profile, i, doubts);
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
    ebs_notices *doubts = list_doubts(profile);
    const ebs_losses *losses = &profile->coverage.losses;
    /* An incomplete result is among the doubts already. */
    if (losses->records || losses->dropped ||
        (losses->uncounted && !profile->coverage.incomplete)) {
        g_autofree char *lost = ebs_describe_losses(losses);
        ebs_notice(doubts, "the recording has %s; see 'ebs info'", lost);
    }
    for (guint i = 0; i < profile->events->len; i++) {
        double pct = unsampled_pct(ebs_profile_event(profile, i));
        if (pct > NOTABLE_UNSAMPLED_PCT)
            ebs_notice(doubts, "%s of %s was counted but is in no sample", ebs_pct_figure(pct).text,
                       (char *)profile->events->pdata[i]);
    }
    return doubts;
}

static void print_event(FILE *out, const ebs_profile *profile, guint series)
{
    const ebs_event_coverage *event = ebs_profile_event(profile, series);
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
                                   ebs_pct_figure(unsampled_pct(event)).text,
                                   ebs_weight_figure((double)event->counted, event->is_clock).text,
                                   profile->filtered || profile->query.filter ? " in the whole run"
                                                                              : "");
    }
    ebs_print_line(out, "%s", line->str);
}

static void print_recording(FILE *out, const ebs_profile *profile)
{
    const ebs_coverage *coverage = &profile->coverage;
    if (coverage->results > 1)
        fprintf(out, "%s results; ", ebs_count_figure(coverage->results).text);
    g_autofree char *lost = ebs_describe_losses(&coverage->losses);
    fputs(lost, out);
    /* Rounded down, so that 100% means all. */
    if (coverage->samples_with_stacks && !profile->from_switches)
        fprintf(out, "; %.1f%% of stacks are whole",
                floor(1000.0 * (double)coverage->complete_stacks /
                      (double)coverage->samples_with_stacks) /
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
    g_autoptr(ebs_notices) doubts = list_doubts(profile);
    for (guint i = 0; i < doubts->len; i++)
        ebs_print_line(out, "%s", (char *)doubts->pdata[i]);
}
