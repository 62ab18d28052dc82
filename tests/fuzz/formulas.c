/* Metrics' formulas. */
#include <math.h>
#include <string.h>

#include "base/formula.h"
#include "tests/fuzz/fuzz.h"

/* With numbers in place of its operands, a formula must give the value that it gave with them. */
static void check_substitution(const ebs_formula *formula)
{
    static const char *const texts[] = {"0", "1", "2.5"};
    const char *replacements[EBS_MOST_OPERANDS];
    double values[EBS_MOST_OPERANDS];
    for (size_t i = 0; i < EBS_MOST_OPERANDS; i++) {
        replacements[i] = texts[i % G_N_ELEMENTS(texts)];
        values[i] = g_ascii_strtod(replacements[i], NULL);
    }
    g_autofree char *text = ebs_formula_substitute(formula, replacements);
    g_autoptr(ebs_formula) constant = NULL;
    REQUIRE(succeeds(ebs_formula_parse(text, &constant, NULL)));
    REQUIRE(ebs_formula_operand_count(constant) == 0);
    double before = ebs_formula_value(formula, values), after = ebs_formula_value(constant, values);
    REQUIRE(before == after || (isnan(before) && isnan(after)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_autoptr(ebs_formula) formula = NULL;
    size_t fault = 0;
    if (!succeeds(ebs_formula_parse(text, &formula, &fault))) {
        REQUIRE(fault <= strlen(text));
        return 0;
    }
    check_substitution(formula);
    ebs_estimate operands[EBS_MOST_OPERANDS];
    for (size_t i = 0; i < EBS_MOST_OPERANDS; i++)
        operands[i] = (ebs_estimate){100.0 * (double)i, 50, 10 * i};
    REQUIRE(!isinf(ebs_formula_estimate(formula, operands).value));
    return 0;
}
