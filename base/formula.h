/* Arithmetic over named operands, such as "1000 * {cache-misses} / instructions".
 *
 * A formula has numbers, + - * /, parentheses, min(a, b), max(a, b) and if(condition, a, b). An
 * operand is a word, or any text in braces; the caller says what each stands for. Letter case does
 * not matter. NaN means "no value": it comes from a division by zero, and spreads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    EBS_LONGEST_FORMULA = 8192, /* bytes */
    EBS_MOST_OPERANDS = 64,
    EBS_FEWEST_SAMPLES = 20, /* that an estimate may rest on */
};

typedef struct ebs_formula ebs_formula;

/* On a usage error, `*fault` is the offset in `text` where it lies; `fault` may be NULL. */
ebs_error *ebs_formula_parse(const char *text, ebs_formula **formula, size_t *fault);
void ebs_formula_free(ebs_formula *formula);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_formula, ebs_formula_free)

/* The distinct operands, in the order of their first use. The arrays below are in this order. */
size_t ebs_formula_operand_count(const ebs_formula *formula);
const char *ebs_formula_operand(const ebs_formula *formula, size_t index);
size_t ebs_formula_operand_offset(const ebs_formula *formula, size_t index);

/* Whether it is operand 0 divided by operand 1, and nothing else. */
bool ebs_formula_is_ratio(const ebs_formula *formula);

/* Its text with each operand replaced, unless the replacement is NULL. An if() whose condition has
 * become constant gives way to the branch that it takes. */
char *ebs_formula_substitute(const ebs_formula *formula, const char *const *replacements);

double ebs_formula_value(const ebs_formula *formula, const double *operands);

/* A figure that comes from samples, or with EBS_EXACT one that was counted or is given. */
typedef struct {
    double value;
    double variance;
    uint64_t samples;
} ebs_estimate;

#define EBS_EXACT UINT32_MAX

/* Takes the operands' errors to be independent. The value is NaN if the whole, any divisor, or the
 * dividend of a plain ratio rests on too few samples. `samples` is the fewest among those. */
ebs_estimate ebs_formula_estimate(const ebs_formula *formula, const ebs_estimate *operands);
