#include "result/metric.h"

#include <math.h>
#include <string.h>

#include "base/each.h"

static char *copy(const char *text)
{
    return g_strdup(text ? text : "");
}

void ebs_metrics_add(GArray *metrics, const ebs_metric *metric)
{
    ebs_metric added = {copy(metric->name), copy(metric->formula), copy(metric->unit),
                        copy(metric->parent), copy(metric->description)};
    g_array_append_val(metrics, added);
}

void ebs_metrics_add_ratio(GArray *metrics, const char *name, const char *of, const char *per)
{
    g_autofree char *formula = g_strdup_printf("{%s} / {%s}", of, per);
    ebs_metrics_add(metrics, &(ebs_metric){.name = (char *)name, .formula = formula});
}

const ebs_metric *ebs_metrics_find(const GArray *metrics, const char *name)
{
    EBS_EACH(const ebs_metric, metric, metrics)
        if (g_ascii_strcasecmp(metric->name, name) == 0)
            return metric;
    return NULL;
}

/* A parent comes before its parts, so a damaged file cannot make this loop for ever. */
unsigned ebs_metric_depth(const GArray *metrics, const ebs_metric *metric)
{
    unsigned depth = 0;
    for (const ebs_metric *parent;
         (parent = ebs_metrics_find(metrics, metric->parent)) && parent < metric; metric = parent)
        depth++;
    return depth;
}

uint32_t ebs_operand_event(const GArray *events, const char *operand)
{
    for (uint32_t id = 0; id < events->len; id++)
        if (g_str_equal(g_array_index(events, ebs_recorded_event, id).name, operand))
            return id;
    return EBS_NONE;
}

double ebs_metric_value(const ebs_metric *metric, const GArray *events, const double *counts,
                        double elapsed_s)
{
    g_autoptr(ebs_formula) formula = NULL;
    g_autoptr(ebs_error) error = ebs_formula_parse(metric->formula, &formula, NULL);
    if (error)
        return NAN;
    double values[EBS_MOST_OPERANDS] = {0};
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        const char *operand = ebs_formula_operand(formula, i);
        uint32_t id = ebs_operand_event(events, operand);
        values[i] = id != EBS_NONE                      ? counts[id]
                    : g_str_equal(operand, EBS_ELAPSED) ? elapsed_s
                                                        : NAN;
    }
    return ebs_formula_value(formula, values);
}

bool ebs_metric_is_called(const char *name, const char *wanted)
{
    g_autofree char *on_cores = g_strconcat("/", wanted, "/", NULL);
    const char *slash = strchr(name, '/');
    return g_ascii_strcasecmp(name, wanted) == 0 ||
           (slash && g_ascii_strcasecmp(slash, on_cores) == 0);
}
