/* The page works metrics out for whatever is selected, so it gets their formulas, parsed. */
#include "analysis/profile/profile.h"
#include "base/each.h"
#include "base/formula_tree.h"
#include "export/page/html_analyses.h"

static json_t *describe_term(const ebs_formula *formula, const ebs_term *term)
{
    static const char *const kinds[] = {
        [EBS_TERM_NUMBER] = "number",  [EBS_TERM_OPERAND] = "operand",
        [EBS_TERM_PARENTHESES] = "()", [EBS_TERM_NEGATE] = "negate",
        [EBS_TERM_ADD] = "+",          [EBS_TERM_SUBTRACT] = "-",
        [EBS_TERM_MULTIPLY] = "*",     [EBS_TERM_DIVIDE] = "/",
        [EBS_TERM_MIN] = "min",        [EBS_TERM_MAX] = "max",
        [EBS_TERM_IF] = "if"};
    json_t *arguments = json_array(), *uses = json_array();
    for (unsigned i = 0; i < term->argument_count; i++)
        json_array_append_new(arguments, json_integer(term->arguments[i]));
    for (unsigned i = 0; i < formula->operands->len; i++)
        if (term->uses >> i & 1)
            json_array_append_new(uses, json_integer(i));
    return json_pack("{ss so? so so}", "kind", kinds[term->kind], "number", json_real(term->number),
                     "arguments", arguments, "uses", uses);
}

static json_t *describe_metric(const ebs_profile *profile, const ebs_series_metric *metric)
{
    json_t *terms = json_array(), *operands = json_array();
    EBS_EACH(const ebs_term, term, metric->formula->terms)
        json_array_append_new(terms, describe_term(metric->formula, term));
    for (size_t i = 0; i < ebs_formula_operand_count(metric->formula); i++)
        json_array_append_new(operands,
                              metric->series[i] == EBS_NONE
                                  ? json_null()
                                  : ebs_html_text(profile->events->pdata[metric->series[i]]));
    return json_pack("{so so so so so sb so so}", "name", ebs_html_text(metric->name), "unit",
                     ebs_html_text(metric->unit), "parent", ebs_html_text(metric->parent),
                     "description", ebs_html_text(metric->description), "formula",
                     ebs_html_text(metric->formula->text), "is_ratio",
                     ebs_formula_is_ratio(metric->formula), "operands", operands, "terms", terms);
}

json_t *ebs_html_metrics(ebs_selection *selection, ebs_notices *notices)
{
    json_t *list = json_array();
    g_autoptr(ebs_profile) profile = NULL;
    g_autoptr(ebs_error) error = ebs_profile_outline(selection, &(ebs_query){0}, &profile);
    if (error) {
        ebs_notice(notices, "the page has no metrics: %s", error->message);
        return list;
    }
    EBS_EACH(const ebs_series_metric, metric, profile->metrics) {
        if (metric->mixed_in_whole)
            ebs_notice(notices, "%s is left out, since some results have only one of its events",
                       metric->name);
        else
            json_array_append_new(list, describe_metric(profile, metric));
    }
    return list;
}
