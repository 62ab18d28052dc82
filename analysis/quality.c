#include "analysis/quality.h"

#include <inttypes.h>

#include "analysis/describe.h"
#include "analysis/measures.h"
#include "base/each.h"
#include "base/figures.h"

/* Each thread leaves part of a period unsampled, so a little always is. */
#define NOTABLE_UNSAMPLED_PCT 10

void ebs_quality_init(ebs_quality *quality)
{
    *quality =
        (ebs_quality){.events = g_array_new(FALSE, FALSE, sizeof(ebs_event_quality)),
                      .builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void ebs_quality_clear(ebs_quality *quality)
{
    if (!quality->events)
        return;
    EBS_EACH(ebs_event_quality, event, quality->events)
        g_free(event->name);
    g_clear_pointer(&quality->events, g_array_unref);
    g_clear_pointer(&quality->first_loser, g_free);
    g_clear_pointer(&quality->builds, g_hash_table_unref);
}

void ebs_quality_watch(ebs_quality *quality, const char *event)
{
    EBS_EACH(const ebs_event_quality, known, quality->events)
        if (g_str_equal(known->name, event))
            return;
    ebs_event_quality added = {.name = g_strdup(event), .least_running = 1};
    g_array_append_val(quality->events, added);
}

/* A result keeps only a notice's text, so its opening words are what tells. */
bool ebs_notice_is_routine(const char *notice)
{
    return g_str_has_prefix(notice, "this machine has no hardware PMU") ||
           g_str_has_prefix(notice, "a trigger on waits that names no thread") ||
           g_str_has_prefix(notice, "data addresses come from registers");
}

static void add_event(ebs_event_quality *sum, const ebs_result *result)
{
    const char *name = sum->name;
    const ebs_measure *derived = ebs_derived_measure(name);
    if (derived) {
        sum->results += ebs_has_measure(result->setup, name);
        sum->is_clock = derived->is_time;
        return;
    }
    uint32_t id = ebs_event_named(result->setup, name);
    if (id == EBS_NONE)
        return;
    const ebs_event_totals *totals = &result->totals.events[id];
    sum->results++;
    sum->is_clock = ebs_result_event(result, id)->is_clock;
    sum->without_kernel += !ebs_result_event(result, id)->kernel;
    sum->period = MAX(sum->period, totals->sample_after);
    sum->counted += totals->counted;
    sum->unsampled += ebs_event_unsampled(totals);
    sum->throttles += totals->throttles;
    sum->throttled_ns += totals->throttled_ns;
    sum->least_running = MIN(sum->least_running, totals->running_fraction);
}

static void add_build(ebs_quality *quality, const ebs_module *module)
{
    g_autofree char *build =
        *module->build_id ? g_strdup(module->build_id)
                          : g_strdup_printf("%" PRIu64 " %" PRId64, module->size, module->mtime_ns);
    const char *known = g_hash_table_lookup(quality->builds, module->name);
    if (g_strcmp0(known, build) != 0)
        g_hash_table_insert(quality->builds, g_strdup(module->name),
                            g_strdup(known ? EBS_SEVERAL_BUILDS : build));
}

static int64_t sampling_time(const ebs_view *view)
{
    int64_t sum = 0;
    EBS_EACH(const ebs_window, window, view->result->windows)
        sum += MAX(MIN(window->end_ns, view->to_ns) - MAX(window->start_ns, view->from_ns), 0);
    return sum;
}

void ebs_quality_add(ebs_quality *quality, const ebs_view *view)
{
    const ebs_result *result = view->result;
    const ebs_totals *totals = &result->totals;
    quality->results++;
    quality->incomplete += !result->complete;
    quality->still_recording += result->still_recording;
    quality->is_part_of_run |= result->kept_from_ns || totals->stop_reason == EBS_STOP_ROTATION;
    quality->imported += ebs_is_imported(result->setup);
    quality->never_on += ebs_result_was_never_on(result);
    quality->cut_by_limit +=
        totals->stop_reason == EBS_STOP_MAX_SAMPLES || totals->stop_reason == EBS_STOP_MAX_SIZE;
    if (result->setup->has_stacks) {
        quality->samples_with_stacks += totals->samples;
        quality->complete_stacks += totals->complete_stacks;
    }
    ebs_losses losses = ebs_result_losses(result);
    ebs_losses_add(&quality->losses, &losses);
    if (ebs_tally_count(&quality->losers, view->index, losses.records || losses.dropped)) {
        g_free(quality->first_loser);
        quality->first_loser = g_strdup(result->path);
    }
    quality->elapsed_ns = MAX(quality->elapsed_ns, sampling_time(view));
    for (guint i = 0; i < result->notices->len; i++)
        quality->notices += !ebs_notice_is_routine(result->notices->pdata[i]);
    EBS_EACH(ebs_event_quality, event, quality->events)
        add_event(event, result);
    for (guint i = 0; i < result->modules->len; i++)
        add_build(quality, ebs_result_module(result, i));
}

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

double ebs_unsampled_pct(const ebs_event_quality *event)
{
    return event->counted ? 100.0 * (double)event->unsampled / (double)event->counted : 0;
}

static void doubt_event(const ebs_quality *quality, const ebs_event_quality *event,
                        ebs_notices *doubts)
{
    const char *name = event->name;
    if (event->results < quality->results)
        ebs_notice(doubts, "%s is in only %u of the %u results", name, event->results,
                   quality->results);
    if (event->without_kernel && event->without_kernel < event->results)
        ebs_notice(doubts, "%s leaves out kernel code in %u of its %u results", name,
                   event->without_kernel, event->results);
    if (event->throttles)
        ebs_notice(doubts, "the kernel throttled %s %s time%s, for %s; %s", name,
                   ebs_count_figure(event->throttles).text, ebs_plural(event->throttles),
                   ebs_weight_figure((double)event->throttled_ns, true).text,
                   quality->imported ? "record with a lower -F or a higher -c" : "lower --rate");
    if (event->least_running < 0.9995)
        ebs_notice(doubts, "%s had a counter for %s of the time, and is scaled up to match", name,
                   ebs_pct_figure(100 * event->least_running).text);
}

static void doubt_completeness(const ebs_quality *quality, ebs_notices *notices)
{
    unsigned broken = quality->incomplete - quality->still_recording;
    if (broken && quality->results == 1)
        ebs_notice(notices,
                   "the result is incomplete, so these figures cover only part of the run");
    else if (broken)
        ebs_notice(notices, "%u of the %u results %s incomplete", broken, quality->results,
                   broken == 1 ? "is" : "are");
    if (quality->still_recording)
        ebs_notice(notices, "ebs is still recording, so these figures cover the run so far");
}

static void doubt_losses(const ebs_quality *quality, ebs_notices *notices)
{
    const ebs_losses *losses = &quality->losses;
    uint64_t lost = losses->records + losses->dropped;
    g_autofree char *kinds = ebs_describe_losses(losses);
    g_autofree char *others = quality->losers.results > 1
                                  ? g_strdup_printf(" and %zu more", quality->losers.results - 1)
                                  : NULL;
    if (lost)
        ebs_notice(notices, "%s%s lost %s record%s in all: %s; see 'ebs info'",
                   quality->first_loser, others ?: "", ebs_count_figure(lost).text,
                   ebs_plural(lost), kinds);
    else if (losses->uncounted && !quality->incomplete)
        ebs_notice(notices, "the recording has %s; see 'ebs info'", kinds);
}

void ebs_quality_doubts(const ebs_quality *quality, unsigned shown, ebs_notices *notices)
{
    if (!(shown & EBS_SHOWS_INCOMPLETE))
        doubt_completeness(quality, notices);
    if (!(shown & EBS_SHOWS_LOSSES))
        doubt_losses(quality, notices);
    EBS_EACH(const ebs_event_quality, event, quality->events) {
        doubt_event(quality, event, notices);
        if (!(shown & EBS_SHOWS_UNSAMPLED) && ebs_unsampled_pct(event) > NOTABLE_UNSAMPLED_PCT)
            ebs_notice(notices, "%s of %s was counted but is in no sample",
                       ebs_pct_figure(ebs_unsampled_pct(event)).text, event->name);
    }
}
