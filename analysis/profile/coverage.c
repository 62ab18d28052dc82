#include "analysis/profile/coverage.h"

#include <inttypes.h>

#include "analysis/measures.h"

void ebs_coverage_init(ebs_coverage *coverage, guint events)
{
    *coverage = (ebs_coverage){
        .events = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ebs_event_coverage)), events),
        .builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    for (guint i = 0; i < events; i++)
        g_array_index(coverage->events, ebs_event_coverage, i).least_running = 1;
}

void ebs_coverage_clear(ebs_coverage *coverage)
{
    g_clear_pointer(&coverage->events, g_array_unref);
    g_clear_pointer(&coverage->builds, g_hash_table_unref);
}

static void add_event(ebs_event_coverage *sum, const ebs_result *result, const char *name)
{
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

static void add_build(ebs_coverage *coverage, const ebs_module *module)
{
    g_autofree char *build =
        *module->build_id ? g_strdup(module->build_id)
                          : g_strdup_printf("%" PRIu64 " %" PRId64, module->size, module->mtime_ns);
    const char *known = g_hash_table_lookup(coverage->builds, module->name);
    if (g_strcmp0(known, build) != 0)
        g_hash_table_insert(coverage->builds, g_strdup(module->name),
                            g_strdup(known ? EBS_SEVERAL_BUILDS : build));
}

void ebs_coverage_add(ebs_coverage *coverage, const GPtrArray *events, const ebs_result *result)
{
    const ebs_totals *totals = &result->totals;
    coverage->results++;
    coverage->incomplete += !result->complete;
    coverage->never_on += ebs_result_was_never_on(result);
    coverage->cut_by_limit +=
        totals->stop_reason == EBS_STOP_MAX_SAMPLES || totals->stop_reason == EBS_STOP_MAX_SIZE;
    if (result->setup->has_stacks) {
        coverage->samples_with_stacks += totals->samples;
        coverage->complete_stacks += totals->complete_stacks;
    }
    ebs_losses losses = ebs_result_losses(result);
    ebs_losses_add(&coverage->losses, &losses);
    coverage->notices += result->notices->len;
    for (guint i = 0; i < events->len; i++)
        add_event(&g_array_index(coverage->events, ebs_event_coverage, i), result,
                  events->pdata[i]);
    for (guint i = 0; i < result->modules->len; i++)
        add_build(coverage, ebs_result_module(result, i));
}
