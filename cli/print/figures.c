#include "cli/print/figures.h"

#include <glib.h>
#include <stdio.h>

#include "base/units.h"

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
