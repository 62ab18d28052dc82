#include "analysis/profile/profile_events.h"

#include "analysis/measures.h"
#include "base/each.h"
#include "result/metric.h"

static char *group_name(const ebs_selection *selection, unsigned keys, size_t index)
{
    const ebs_setup *setup = ebs_selection_setup(selection, index);
    return g_strdup_printf("%zu %d %s", keys & EBS_BY_FILE ? index : 0,
                           keys & EBS_BY_RANK ? setup->rank : 0,
                           keys & EBS_BY_HOST ? setup->host : "");
}

bool ebs_events_are_mixed(const ebs_selection *selection, unsigned keys, const char *one,
                          const char *other)
{
    /* From each group to which of the two events its results have. */
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        int has = (ebs_event_named(setup, one) != EBS_NONE) +
                  2 * (ebs_event_named(setup, other) != EBS_NONE);
        if (!has)
            continue;
        char *group = group_name(selection, keys, i);
        int had = GPOINTER_TO_INT(g_hash_table_lookup(groups, group));
        g_hash_table_insert(groups, group, GINT_TO_POINTER(has));
        if (had && had != has)
            return true;
    }
    return false;
}

static uint32_t add_event(ebs_profile *profile, const ebs_setup *setup, uint32_t id)
{
    const char *name = g_array_index(setup->events, ebs_recorded_event, id).name;
    guint series = profile->events->len;
    if (!g_ptr_array_find_with_equal_func(profile->events, name, g_str_equal, &series))
        g_ptr_array_add(profile->events, g_strdup(name));
    return series;
}

/* False if the result lacks one of its events, as a damaged one may. */
static bool find_operands(const ebs_setup *setup, const ebs_formula *formula, uint32_t *ids)
{
    bool has_event = false;
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        const char *operand = ebs_formula_operand(formula, i);
        ids[i] = ebs_operand_event(setup->events, operand);
        if (ids[i] == EBS_NONE && !g_str_equal(operand, EBS_ELAPSED))
            return false;
        has_event |= ids[i] != EBS_NONE;
    }
    return has_event;
}

/* A ratio has the rows of its divisor, and any other metric those of its earliest event. */
static uint32_t row_event(const ebs_formula *formula, const uint32_t *ids)
{
    uint32_t earliest = EBS_NONE;
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++)
        earliest = MIN(earliest, ids[i]);
    return ebs_formula_is_ratio(formula) && ids[1] != EBS_NONE ? ids[1] : earliest;
}

static const ebs_series_metric *find_metric(const ebs_profile *profile, const char *name)
{
    EBS_EACH(const ebs_series_metric, metric, profile->metrics)
        if (g_ascii_strcasecmp(metric->name, name) == 0)
            return metric;
    return NULL;
}

static void add_metric(ebs_profile *profile, const ebs_setup *setup, const ebs_metric *metric)
{
    g_autoptr(ebs_formula) formula = NULL;
    g_autoptr(ebs_error) error = ebs_formula_parse(metric->formula, &formula, NULL);
    uint32_t ids[EBS_MOST_OPERANDS] = {0};
    if (error || find_metric(profile, metric->name) || !find_operands(setup, formula, ids))
        return;
    const ebs_series_metric *parent = find_metric(profile, metric->parent);
    ebs_series_metric added = {g_strdup(metric->name), g_strdup(metric->unit),
                               g_strdup(metric->parent), g_strdup(metric->description),
                               .depth = parent ? parent->depth + 1 : 0};
    added.row_series = add_event(profile, setup, row_event(formula, ids));
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        added.series[i] = ids[i] == EBS_NONE ? EBS_NONE : add_event(profile, setup, ids[i]);
        if (added.series[i] == EBS_NONE || added.series[i] == added.row_series)
            continue;
        const char *one = profile->events->pdata[added.series[i]];
        const char *other = profile->events->pdata[added.row_series];
        added.mixed_in_whole |= ebs_events_are_mixed(profile->selection, 0, one, other);
        added.mixed_in_rows |=
            ebs_events_are_mixed(profile->selection, profile->query.keys, one, other);
    }
    added.formula = g_steal_pointer(&formula);
    g_array_append_val(profile->metrics, added);
}

/* One request may have become several events, as on a CPU with two kinds of core. */
static bool is_wanted(const ebs_setup *setup, uint32_t id, const char *wanted)
{
    uint32_t found = ebs_find_event(setup, wanted);
    if (found == EBS_NONE || found == id)
        return found == id;
    const ebs_recorded_event *events = (const ebs_recorded_event *)setup->events->data;
    return g_ascii_strcasecmp(events[found].name, wanted) != 0 &&
           g_strcmp0(events[found].requested, events[id].requested) == 0;
}

static void add_sampled(ebs_profile *profile, const ebs_setup *setup)
{
    const char *wanted = profile->query.event;
    for (uint32_t id = 0; id < setup->events->len; id++)
        if (!wanted || is_wanted(setup, id, wanted))
            add_event(profile, setup, id);
    EBS_EACH(const ebs_metric, metric, setup->metrics)
        if (!wanted || ebs_metric_is_called(metric->name, wanted) ||
            find_metric(profile, metric->parent))
            add_metric(profile, setup, metric);
    profile->metric_only = wanted && profile->metrics->len;
}

static ebs_error *check_result(const ebs_profile *profile, size_t index)
{
    const ebs_setup *setup = ebs_selection_setup(profile->selection, index);
    const char *path = ebs_selection_path(profile->selection, index);
    EBS_TRY(ebs_check_measure(setup, path, profile->query.event));
    if (profile->query.filter)
        return ebs_check_measure_stacks(setup, path, profile->query.event);
    if (!(profile->query.keys & EBS_BY_PLACE))
        return NULL;
    return ebs_error_append(ebs_check_measure_stacks(setup, path, profile->query.event),
                            "; --by thread and --by cpu need no stacks");
}

ebs_error *ebs_profile_choose_events(ebs_profile *profile, ebs_selection *selection)
{
    const char *wanted = profile->query.event;
    const ebs_measure *derived = ebs_derived_measure(wanted);
    if (derived) {
        profile->from_switches = derived->from_switches;
        g_ptr_array_add(profile->events, g_strdup(derived->name));
        for (size_t i = 0; i < ebs_selection_count(selection); i++)
            EBS_TRY(check_result(profile, i));
        return NULL;
    }
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        add_sampled(profile, ebs_selection_setup(selection, i));
    return wanted && !profile->events->len ? check_result(profile, 0) : NULL;
}
