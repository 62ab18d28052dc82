#include "cli/print/figures.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

enum {
    LEAST_SCALED_COUNT = 1000000
};

ebs_figure ebs_count_figure(uint64_t count)
{
    char digits[24];
    int left = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
    ebs_figure figure = {0};
    for (char *in = digits, *out = figure.text; *in;) {
        *out++ = *in++;
        if (--left && left % 3 == 0)
            *out++ = ',';
    }
    return figure;
}

ebs_figure ebs_weight_figure(double weight, bool is_clock)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const counts[] = {"", "k", "M", "G", "T", "P", NULL};
    if (weight < (is_clock ? 0.5 : LEAST_SCALED_COUNT))
        return ebs_count_figure((uint64_t)llround(weight));
    const char *const *unit = is_clock ? times : counts;
    for (; weight >= 999.5 && unit[1]; unit++)
        weight /= 1000;
    ebs_figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.*f %s", (weight < 99.95) + (weight < 9.995),
               weight, *unit);
    return figure;
}

ebs_figure ebs_pct_figure(double pct)
{
    ebs_figure figure;
    g_snprintf(figure.text, sizeof figure.text, pct > 0 && pct < 0.05 ? "<0.1%%" : "%.1f%%", pct);
    return figure;
}

ebs_figure ebs_ratio_figure(double ratio)
{
    ebs_figure figure = {0};
    if (isfinite(ratio))
        g_snprintf(figure.text, sizeof figure.text, ratio < 99.95 ? "%#.3g" : "%.0f", ratio);
    return figure;
}

const char *ebs_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

ebs_error *ebs_parse_percent(const char *option, const char *text, double *pct)
{
    if (!g_regex_match_simple("^ *([0-9]{1,9}\\.?[0-9]*|\\.[0-9]+) *%? *$", text, G_REGEX_RAW, 0))
        return ebs_error_usage("%s: '%s' is not a percentage; write it as 5 or 2.5", option, text);
    *pct = g_ascii_strtod(text, NULL);
    return NULL;
}

ebs_error *ebs_parse_limit(const char *text, uint64_t *rows)
{
    return text ? ebs_error_prefix(ebs_parse_count(text, 0, G_MAXUINT, rows), "--limit: ") : NULL;
}

void ebs_print_left_out(size_t rows)
{
    if (rows)
        printf("(%s more row%s; --limit 0 shows all)\n", ebs_count_figure(rows).text,
               ebs_plural(rows));
}
