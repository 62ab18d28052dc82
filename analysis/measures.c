#include "analysis/measures.h"

#include "analysis/accesses.h"
#include "analysis/describe.h"
#include "analysis/path/parts.h"
#include "base/each.h"
#include "base/text.h"

const ebs_measure ebs_measures[] = {
    {.name = EBS_EVENT_SWITCHES,
     .from_switches = true,
     .by_total = true,
     .on_page = true,
     .scan = ebs_scan_switches},
    {.name = EBS_EVENT_OFF_CPU,
     .is_time = true,
     .from_switches = true,
     .by_total = true,
     .on_page = true,
     .scan = ebs_scan_off_cpu},
    {.name = EBS_EVENT_WALL,
     .is_time = true,
     .from_switches = true,
     .by_total = true,
     .on_page = true,
     .scan = ebs_scan_wall},
    {.name = EBS_EVENT_CRITICAL_PATH,
     .is_time = true,
     .from_switches = true,
     .scan = ebs_scan_critical_path},
    {.name = EBS_EVENT_LATENCY, .of_accesses = true, .scan = ebs_scan_latency},
    {0},
};

const ebs_measure *ebs_derived_measure(const char *event)
{
    for (const ebs_measure *measure = ebs_measures; event && measure->name; measure++)
        if (g_ascii_strcasecmp(measure->name, event) == 0)
            return measure;
    return NULL;
}

uint32_t ebs_event_named(const ebs_setup *setup, const char *name)
{
    for (uint32_t id = 0; id < setup->events->len; id++)
        if (g_str_equal(g_array_index(setup->events, ebs_recorded_event, id).name, name))
            return id;
    return EBS_NONE;
}

uint32_t ebs_find_event(const ebs_setup *setup, const char *event)
{
    uint32_t found = ebs_event_named(setup, event);
    if (found != EBS_NONE)
        return found;
    for (uint32_t id = 0; id < setup->events->len; id++) {
        const ebs_recorded_event *each = &g_array_index(setup->events, ebs_recorded_event, id);
        if (g_ascii_strcasecmp(each->name, event) == 0)
            return id;
        if (found == EBS_NONE && each->requested && !g_ascii_strcasecmp(each->requested, event))
            found = id;
    }
    return found;
}

bool ebs_has_measure(const ebs_setup *setup, const char *event)
{
    const ebs_measure *derived = ebs_derived_measure(event);
    if (derived && derived->of_accesses)
        return ebs_setup_has_field(setup, EBS_FIELD_LATENCY);
    if (derived)
        return setup->has_switches || !derived->from_switches;
    return ebs_event_named(setup, event) != EBS_NONE;
}

ebs_error *ebs_check_measure(const ebs_setup *setup, const char *path, const char *event)
{
    if (ebs_has_measure(setup, event))
        return NULL;
    if (ebs_derived_measure(event) && ebs_derived_measure(event)->of_accesses)
        return ebs_error_failed("%s has no latencies; " EBS_HOW_TO_RECORD_ACCESSES, path);
    if (ebs_derived_measure(event))
        return ebs_error_failed("%s has no context switches, which '%s' is made from; record "
                                "again %s",
                                path, event, ebs_switches_remedy(setup));
    if (ebs_find_event(setup, event) != EBS_NONE)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    EBS_EACH(const ebs_recorded_event, sampled, setup->events)
        g_strv_builder_add(builder, sampled->name);
    EBS_EACH(const ebs_metric, metric, setup->metrics)
        g_strv_builder_add(builder, metric->name);
    for (const ebs_measure *derived = ebs_measures; derived->name; derived++)
        if (ebs_has_measure(setup, derived->name))
            g_strv_builder_add(builder, derived->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *hint = ebs_text_suggest(event, (const char *const *)names);
    return ebs_error_usage("%s has no event '%s'; %s", path, event, hint);
}

ebs_error *ebs_check_measure_stacks(const ebs_setup *setup, const char *path, const char *event)
{
    const ebs_measure *derived = ebs_derived_measure(event);
    if (!derived || !derived->by_total || setup->has_switch_stacks || setup->has_wait_addresses)
        return NULL;
    return ebs_error_failed("%s has no stacks at context switches, so '%s' cannot be split by "
                            "function; record with --switch-stacks, which needs root or "
                            "CAP_PERFMON (see 'ebs doctor')",
                            path, event);
}

void ebs_view_scan_weights(const ebs_view *view, const char *event, ebs_weight_visitor visit,
                           void *context)
{
    const ebs_setup *setup = view->result->setup;
    const ebs_measure *derived = ebs_derived_measure(event);
    if (!ebs_has_measure(setup, event))
        return;
    if (derived)
        derived->scan(view, visit, context);
    else
        ebs_scan_sampled(view, ebs_event_named(setup, event), visit, context);
}
