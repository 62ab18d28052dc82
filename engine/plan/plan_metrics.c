#include "engine/plan/plan_metrics.h"

#include <inttypes.h>
#include <string.h>

#include "activity/event_file.h"
#include "activity/metrics.h"
#include "base/each.h"
#include "pmu/cpu.h"

/* A formula with its constants and the metrics that it uses written out. */
typedef struct {
    char *text;
    bool per_core_type; /* it has another value on each kind of core */
} expansion;

/* The metrics as they stand on one kind of core. */
typedef struct {
    ebs_plan *plan;
    const ebs_core_pmu *core; /* NULL without a PMU */
    GHashTable *expansions;   /* from ebs_metric_setting */
    GHashTable *planned;      /* the ebs_metric_settings that some kind of core has */
} core_metrics;

static void free_expansion(void *data)
{
    g_free(((expansion *)data)->text);
    g_free(data);
}

static const char *pmu_of(const core_metrics *self)
{
    return self->core ? self->core->name : NULL;
}

static const ebs_event *find_event(const core_metrics *self, const char *name)
{
    EBS_EACH(ebs_planned_event, planned, self->plan->events) {
        const ebs_event *event = planned->event;
        bool names_cores = strchr(name, '/') && !g_str_has_prefix(name, "cpu/");
        if (g_ascii_strcasecmp(event->name, name) == 0 ||
            (g_ascii_strcasecmp(event->requested, name) == 0 &&
             (!event->cpus || names_cores || g_strcmp0(event->pmu, pmu_of(self)) == 0)))
            return event;
    }
    return NULL;
}

static char *constant_text(const core_metrics *self, const char *name)
{
    if (g_ascii_strcasecmp(name, EBS_CONSTANT_ELAPSED) == 0)
        return g_strdup(EBS_ELAPSED);
    if (g_ascii_strcasecmp(name, EBS_CONSTANT_SMT) == 0)
        return g_strdup(ebs_cpu_has_smt() ? "1" : "0");
    uint64_t width = g_ascii_strcasecmp(name, EBS_CONSTANT_WIDTH) ? 0 : ebs_core_width(self->core);
    return width ? g_strdup_printf("%" PRIu64, width) : NULL;
}

static const expansion *expand(core_metrics *self, const ebs_metric_setting *metric);

/* NULL for a name that has no value here. */
static char *operand_text(core_metrics *self, const char *name, bool *per_core_type)
{
    const ebs_activity *activity = self->plan->activity;
    const ebs_event_setting *setting = ebs_events_find_operand(activity->events, name);
    if (setting) {
        const ebs_event *event = find_event(self, setting->name);
        if (!event)
            return NULL;
        *per_core_type |= event->cpus && !g_str_has_prefix(setting->name, event->pmu);
        return g_strdup_printf("{%s}", event->name);
    }
    const ebs_metric_setting *metric = ebs_metrics_find_on(activity->metrics, name, pmu_of(self));
    if (!metric)
        return constant_text(self, name);
    const expansion *inner = expand(self, metric);
    *per_core_type |= inner->per_core_type;
    return g_strdup_printf("(%s)", inner->text);
}

static const expansion *expand(core_metrics *self, const ebs_metric_setting *metric)
{
    expansion *result = g_hash_table_lookup(self->expansions, metric);
    if (result)
        return result;
    result = g_new0(expansion, 1);
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++)
        g_ptr_array_add(
            texts, operand_text(self, ebs_formula_operand(formula, i), &result->per_core_type));
    result->text = ebs_formula_substitute(formula, (const char *const *)texts->pdata);
    /* Metrics that each use the one before twice would fill memory; the parser refuses this much.
     */
    if (strlen(result->text) > EBS_LONGEST_FORMULA)
        result->text[EBS_LONGEST_FORMULA + 1] = '\0';
    g_hash_table_insert(self->expansions, (void *)metric, result);
    return result;
}

static bool has_all_operands(const ebs_plan *plan, const ebs_formula *formula)
{
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        const char *name = ebs_formula_operand(formula, i);
        if (ebs_plan_find_event(plan, name) == EBS_NONE && !g_str_equal(name, EBS_ELAPSED))
            return false;
    }
    return true;
}

/* On a hybrid CPU a metric exists once for each kind of core: "cpu_atom/ipc/". `name` is left NULL
 * if it is not planned here. */
static ebs_error *add_metric(core_metrics *self, const ebs_metric_setting *setting,
                             const char *parent, char **name)
{
    const expansion *expanded = expand(self, setting);
    g_autoptr(ebs_formula) formula = NULL;
    ebs_error *error = ebs_formula_parse(expanded->text, &formula, NULL);
    if (error)
        return ebs_error_at(ebs_error_prefix(error,
                                             "metric %s, with the metrics that it uses "
                                             "written out: ",
                                             setting->name),
                            setting->place);
    if (!has_all_operands(self->plan, formula))
        return NULL;
    *name = expanded->per_core_type ? g_strdup_printf("%s/%s/", pmu_of(self), setting->name)
                                    : g_strdup(setting->name);
    g_hash_table_add(self->planned, setting->name);
    if (!ebs_metrics_find(self->plan->metrics, *name))
        ebs_metrics_add(self->plan->metrics, &(ebs_metric){*name, expanded->text, setting->unit,
                                                           (char *)parent, setting->description});
    return NULL;
}

/* Adds the parts of `whole`, or with NULL the metrics that have no parent, each before its own
 * parts. The parts of a metric that is hidden or left out move up to `parent`. */
static ebs_error *add_parts(core_metrics *self, const ebs_metric_setting *whole, const char *parent)
{
    const GPtrArray *settings = self->plan->activity->metrics;
    for (guint i = 0; i < settings->len; i++) {
        const ebs_metric_setting *setting = settings->pdata[i];
        if (ebs_metrics_find_on(settings, setting->name, pmu_of(self)) != setting ||
            whole != (setting->parent ? ebs_metrics_find_on(settings, setting->parent, pmu_of(self))
                                      : NULL))
            continue;
        g_autofree char *name = NULL;
        if (!setting->hidden)
            EBS_TRY(add_metric(self, setting, parent, &name));
        EBS_TRY(add_parts(self, setting, name ? name : parent));
    }
    return NULL;
}

static void report_left_out(ebs_plan *plan, GHashTable *planned)
{
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    for (guint i = 0; i < plan->activity->metrics->len; i++) {
        const ebs_metric_setting *setting = plan->activity->metrics->pdata[i];
        if (setting->hidden || !g_hash_table_add(planned, setting->name))
            continue;
        if (setting->of)
            ebs_notice(plan->notices, "ratio %s is left out, since it needs both %s and %s",
                       setting->name, setting->of, setting->per);
        else
            g_string_append_printf(names, "%s%s", count++ ? ", " : "", setting->name);
    }
    if (count)
        ebs_notice(plan->notices, "%s %s %s left out, for want of an event or of the core's width",
                   count > 1 ? "metrics" : "metric", names->str, count > 1 ? "are" : "is");
}

static void report_missing_table(ebs_plan *plan)
{
    const GArray *cores = ebs_core_pmus();
    g_autofree char *id = ebs_cpu_id(&g_array_index(cores, ebs_core_pmu, cores->len - 1));
    ebs_notice(plan->notices,
               "there is no top-down table for %s (%s), so only generic events are used there; a "
               "table in the folder $" EBS_CPU_TABLES " would add it",
               cores->len > 1 ? "a kind of core in this CPU" : "this CPU", id);
}

ebs_error *ebs_plan_metrics(ebs_plan *plan)
{
    const GArray *cores = ebs_core_pmus();
    g_autoptr(GHashTable) planned = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < MAX(cores->len, 1); i++) {
        g_autoptr(GHashTable) expansions = g_hash_table_new_full(NULL, NULL, NULL, free_expansion);
        core_metrics self = {plan, cores->len ? &g_array_index(cores, ebs_core_pmu, i) : NULL,
                             expansions, planned};
        EBS_TRY(add_parts(&self, NULL, NULL));
    }
    if (plan->activity->lacks_topdown_table)
        report_missing_table(plan);
    if (!plan->activity->has_default_events)
        report_left_out(plan, planned);
    return NULL;
}
