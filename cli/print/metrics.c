#include "cli/print/metrics.h"

#include <math.h>
#include <string.h>

#include "base/each.h"
#include "cli/command.h"

static bool is_share(const char *unit)
{
    return g_str_equal(unit, "%");
}

ebs_figure ebs_metric_figure(double value, const char *unit)
{
    if (!isfinite(value))
        return (ebs_figure){0};
    if (is_share(unit) && fabs(value) < 1e6)
        return ebs_pct_figure(value);
    ebs_figure figure = {0};
    if (fabs(value) >= 1e15)
        g_snprintf(figure.text, sizeof figure.text, "%.3g", value);
    else
        g_snprintf(figure.text, sizeof figure.text, "%s%s", value < 0 ? "-" : "",
                   ebs_ratio_figure(fabs(value)).text);
    return figure;
}

ebs_figure ebs_estimate_figure(ebs_estimate estimate, const char *unit)
{
    ebs_figure figure = ebs_metric_figure(estimate.value, unit);
    double error = ebs_estimate_error(estimate);
    size_t length = strlen(figure.text);
    if (length && isfinite(error))
        g_snprintf(figure.text + length, sizeof figure.text - length,
                   error >= 9.95 && error < 1e6 ? " %s%.0f"
                   : is_share(unit)             ? " %s%.1f"
                                                : " %s%#.2g",
                   g_get_charset(NULL) ? "±" : "+/-", error);
    return figure;
}

int ebs_metric_decimals(double value)
{
    enum {
        DIGITS = 6,
        MOST_ZEROS = 20
    };
    int zeros = value != 0 && fabs(value) < 1 ? (int)-log10(fabs(value)) : 0;
    return DIGITS + MIN(zeros, MOST_ZEROS);
}

/* What follows the figure: its unit, and what it is. */
static char *explain(const ebs_profile *profile, const ebs_series_metric *metric)
{
    GString *text = g_string_new(NULL);
    if (*metric->unit && !is_share(metric->unit))
        g_string_append_printf(text, " %s", metric->unit);
    if (*metric->description)
        g_string_append_printf(text, " (%s)", metric->description);
    else if (!*metric->unit && ebs_formula_is_ratio(metric->formula) &&
             MAX(metric->series[0], metric->series[1]) != EBS_NONE)
        g_string_append_printf(text, " (%s per %s)",
                               (char *)profile->events->pdata[metric->series[0]],
                               (char *)profile->events->pdata[metric->series[1]]);
    return g_string_free(text, FALSE);
}

void ebs_print_metrics(FILE *out, const ebs_profile *profile)
{
    unsigned deepest_shown = 0; /* the parts of an empty metric would only repeat it */
    EBS_EACH(const ebs_series_metric, metric, profile->metrics) {
        if (metric->depth > deepest_shown)
            continue;
        ebs_estimate whole = ebs_profile_metric(profile, profile->whole, metric, false);
        ebs_figure figure = ebs_estimate_figure(whole, metric->unit);
        const char *lack = whole.samples < EBS_FEWEST_SAMPLES && !metric->mixed_in_whole
                               ? "too few samples"
                               : "not known";
        g_autofree char *explanation = explain(profile, metric);
        ebs_print_line(out, "%*s%s: %s%s", 2 * (int)metric->depth, "", metric->name,
                       *figure.text ? figure.text : lack,
                       *figure.text || !*metric->unit ? explanation : "");
        deepest_shown = metric->depth + (*figure.text != '\0');
    }
}
