#include "base/formula.h"

#include <math.h>

#include "base/each.h"
#include "base/formula_tree.h"

size_t ebs_formula_operand_count(const ebs_formula *formula)
{
    return formula->operands->len;
}

const char *ebs_formula_operand(const ebs_formula *formula, size_t index)
{
    return formula->operands->pdata[index];
}

size_t ebs_formula_operand_offset(const ebs_formula *formula, size_t index)
{
    return formula->offsets[index];
}

static const ebs_term *whole(const ebs_formula *formula)
{
    return ebs_formula_term(formula, formula->terms->len - 1);
}

bool ebs_formula_is_ratio(const ebs_formula *formula)
{
    return formula->terms->len == 3 && formula->operands->len == 2 &&
           whole(formula)->kind == EBS_TERM_DIVIDE;
}

static double apply(const ebs_term *term, const double *earlier, const double *operands)
{
    double arguments[3] = {0};
    for (unsigned i = 0; i < term->argument_count; i++)
        arguments[i] = earlier[term->arguments[i]];
    double a = arguments[0], b = arguments[1];
    switch (term->kind) {
    case EBS_TERM_NUMBER:
        return term->number;
    case EBS_TERM_OPERAND:
        return operands[term->operand];
    case EBS_TERM_PARENTHESES:
        return a;
    case EBS_TERM_NEGATE:
        return 0 - a;
    case EBS_TERM_ADD:
        return a + b;
    case EBS_TERM_SUBTRACT:
        return a - b;
    case EBS_TERM_MULTIPLY:
        return a * b;
    case EBS_TERM_DIVIDE:
        return b == 0 ? NAN : a / b;
    case EBS_TERM_MIN:
        return isunordered(a, b) ? NAN : fmin(a, b);
    case EBS_TERM_MAX:
        return isunordered(a, b) ? NAN : fmax(a, b);
    case EBS_TERM_IF:
        return isnan(a) ? NAN : a != 0 ? b : arguments[2];
    }
    return NAN;
}

double ebs_formula_value(const ebs_formula *formula, const double *operands)
{
    double values[EBS_LONGEST_FORMULA]; /* every term has a byte of the text to itself */
    double value = NAN;
    for (unsigned i = 0; i < formula->terms->len; i++) {
        value = apply(ebs_formula_term(formula, i), values, operands);
        values[i] = value = isfinite(value) ? value : NAN;
    }
    return value;
}

/* Of the sampled operands among `uses`; EBS_EXACT if there are none. */
static uint64_t samples_behind(uint64_t uses, const ebs_estimate *operands)
{
    uint64_t sum = 0;
    bool sampled = false;
    for (; uses; uses >>= 1, operands++) {
        if (uses & 1 && operands->samples != EBS_EXACT) {
            sum += operands->samples;
            sampled = true;
        }
    }
    return sampled ? sum : EBS_EXACT;
}

/* A rare event that is only added, such as a kind of stall that a function never meets, is known
 * well enough by its few samples. Dividing by it would magnify its error without bound. */
static uint64_t fewest_samples(const ebs_formula *formula, const ebs_estimate *operands)
{
    uint64_t fewest = samples_behind(whole(formula)->uses, operands);
    if (ebs_formula_is_ratio(formula))
        fewest = MIN(fewest, operands[0].samples);
    EBS_EACH(const ebs_term, term, formula->terms) {
        if (term->kind != EBS_TERM_DIVIDE)
            continue;
        uint64_t divisor =
            samples_behind(ebs_formula_term(formula, term->arguments[1])->uses, operands);
        fewest = MIN(fewest, divisor);
    }
    return fewest;
}

/* Each operand in turn is moved by two standard deviations, up and down. Where only one direction
 * has an effect, as when max() holds a value at zero, that one counts in full. */
ebs_estimate ebs_formula_estimate(const ebs_formula *formula, const ebs_estimate *operands)
{
    ebs_estimate result = {NAN, NAN, fewest_samples(formula, operands)};
    if (result.samples < EBS_FEWEST_SAMPLES)
        return result;
    double values[EBS_MOST_OPERANDS] = {0};
    for (guint i = 0; i < formula->operands->len; i++)
        values[i] = operands[i].value;
    result.value = ebs_formula_value(formula, values);
    result.variance = isnan(result.value) ? NAN : 0;
    for (guint i = 0; i < formula->operands->len; i++) {
        double step = 2 * sqrt(operands[i].variance);
        values[i] = operands[i].value + step;
        double up = fabs(ebs_formula_value(formula, values) - result.value);
        values[i] = operands[i].value - step;
        double down = values[i] > 0 ? fabs(ebs_formula_value(formula, values) - result.value) : 0;
        values[i] = operands[i].value;
        double effect = up > 0 && down > 0 ? (up + down) / 2 : fmax(up, down);
        result.variance += pow(effect / 2, 2);
    }
    return result;
}

/* NaN unless `text` is a formula with no operand. */
static double constant_value(const char *text)
{
    g_autoptr(ebs_formula) formula = NULL;
    g_autoptr(ebs_error) error = ebs_formula_parse(text, &formula, NULL);
    return error || formula->operands->len ? NAN : ebs_formula_value(formula, &(double){0});
}

static void write_term(const ebs_formula *formula, const ebs_term *term,
                       const char *const *replacements, GString *out)
{
    if (term->kind == EBS_TERM_OPERAND && replacements[term->operand]) {
        g_string_append(out, replacements[term->operand]);
        return;
    }
    size_t term_start = out->len, copied = term->start;
    for (unsigned i = 0; i < term->argument_count; i++) {
        const ebs_term *argument = ebs_formula_term(formula, term->arguments[i]);
        g_string_append_len(out, formula->text + copied, (gssize)(argument->start - copied));
        size_t argument_start = out->len;
        write_term(formula, argument, replacements, out);
        copied = argument->end;
        double condition =
            term->kind == EBS_TERM_IF && i == 0 ? constant_value(out->str + argument_start) : NAN;
        if (!isnan(condition)) {
            g_string_append_c(g_string_truncate(out, term_start), '(');
            write_term(formula, ebs_formula_term(formula, term->arguments[condition != 0 ? 1 : 2]),
                       replacements, out);
            g_string_append_c(out, ')');
            return;
        }
    }
    g_string_append_len(out, formula->text + copied, (gssize)(term->end - copied));
}

char *ebs_formula_substitute(const ebs_formula *formula, const char *const *replacements)
{
    GString *text = g_string_new(NULL);
    write_term(formula, whole(formula), replacements, text);
    return g_string_free(text, FALSE);
}
