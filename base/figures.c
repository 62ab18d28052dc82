#include "base/figures.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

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
