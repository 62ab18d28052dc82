#include "cli/print/figures.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

enum {
    LONGEST_WHOLE_NAME = 80,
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

/* The length of what starts at `text` and holds brackets that are not brackets, or 0. */
static size_t literal_length(const char *text)
{
    if (*text != 'o' && *text != '(' && *text != '-')
        return 0;
    if (g_str_has_prefix(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    if (g_str_has_prefix(text, "(anonymous namespace)"))
        return strlen("(anonymous namespace)");
    return g_str_has_prefix(text, "->") ? 2 : 0;
}

/* NULL if the brackets do not pair up. */
static char *without_depth(const char *name, int hidden)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    int depth = 0;
    while (*name && depth >= 0) {
        size_t literal = literal_length(name), length = MAX(literal, 1);
        depth -= !literal && strchr(">)", *name);
        if (depth < hidden)
            g_string_append_len(brief, name, (gssize)length);
        if (!literal && strchr("<(", *name) && ++depth == hidden && name[1] != ')')
            g_string_append(brief, "...");
        name += length;
    }
    return depth ? NULL : g_strdup(brief->str);
}

char *ebs_brief_name(const char *name)
{
    char *brief = g_strdup(name);
    for (int hidden = 2; hidden > 0 && brief && strlen(brief) > LONGEST_WHOLE_NAME; hidden--) {
        /* Rust's <Type as Trait>::method says nothing without its first brackets. */
        char *briefer = hidden == 1 && *name == '<' ? NULL : without_depth(name, hidden);
        if (briefer) {
            g_free(brief);
            brief = briefer;
        }
    }
    return brief;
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
