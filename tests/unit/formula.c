#include <math.h>

#include "base/formula.h"
#include "tests/unit/suite.h"

static ebs_formula *parsed(const char *text)
{
    ebs_formula *formula = NULL;
    assert_ok(ebs_formula_parse(text, &formula, NULL));
    return formula;
}

/* The operands are 6, 3 and 0, in the order of their first use. */
static double value_of(const char *text)
{
    g_autoptr(ebs_formula) formula = parsed(text);
    return ebs_formula_value(formula, (const double[]){6, 3, 0});
}

START_TEST(arithmetic_is_the_usual)
{
    ck_assert_double_eq(value_of("1 + 2 * 3 - 8 / 4 / 2"), 6);
    ck_assert_double_eq(value_of("10 - 3 - 2"), 5);
    ck_assert_double_eq(value_of("-(1 + 2) * -.5e1"), 15);
    ck_assert_double_eq(value_of("1000*{cache-misses}/{ cpu/event=1,umask=2/u }"), 2000);
    ck_assert_double_eq(value_of("a + {A} + b"), 15);
    ck_assert_double_eq(value_of("MAX(a, b) + min(a, b) * if(c, 100, 10)"), 36);
    ck_assert_double_eq(value_of("\n 2\u00a0× a − 9 ÷ b\t"), 9);
}
END_TEST

START_TEST(a_division_by_zero_has_no_value_unless_if_avoids_it)
{
    ck_assert_double_nan(value_of("a / (b - 3)"));
    ck_assert_double_nan(value_of("max(0, 1 / (1 / 0))"));
    ck_assert_double_nan(value_of("min(1, 1e300 * 1e300)"));
    ck_assert_double_eq(value_of("if(a - 6, 1 / 0, 7)"), 7);
}
END_TEST

static void assert_fault(const char *text, size_t offset, const char *words)
{
    ebs_formula *formula = NULL;
    size_t fault = SIZE_MAX;
    assert_fails(ebs_formula_parse(text, &formula, &fault), words);
    ck_assert_uint_eq(fault, offset);
}

START_TEST(mistakes_have_a_place)
{
    assert_fault("", 0, "ends where a number");
    assert_fault("1 + * 2", 4, "not '*'");
    assert_fault("(1 + 2", 6, "closing parenthesis");
    assert_fault("1 + 2)", 5, "not ')'");
    assert_fault("2 {a}", 2, "one of + - * /");
    assert_fault("1 / {a / {b}", 4, "not closed");
    assert_fault("1 + sqrt(2)", 4, "unknown function 'sqrt'");
    assert_fault("max(1)", 5, "another argument");
    assert_fault("1,000 * a", 1, "not ','");
    g_autofree char *deep = g_strnfill(5000, '('), *lengthy = g_strnfill(9000, '1');
    assert_fault(deep, 100, "nested");
    assert_fault(lengthy, 0, "at most");
}
END_TEST

START_TEST(substitution_keeps_the_text_and_drops_branches_not_taken)
{
    g_autoptr(ebs_formula) formula = parsed(" 2*if(smt, {a}/2, b) + if(b, a, smt) ");
    g_autofree char *on = ebs_formula_substitute(formula, (const char *[]){"1", "{x}", NULL});
    ck_assert_str_eq(on, "2*({x}/2) + if(b, {x}, 1)");
    g_autofree char *off = ebs_formula_substitute(formula, (const char *[]){"0", NULL, NULL});
    ck_assert_str_eq(off, "2*(b) + if(b, a, 0)");
}
END_TEST

static ebs_estimate sampled(double samples, double period)
{
    return (ebs_estimate){samples * period, samples * period * period, (uint64_t)samples};
}

static double estimate_of(const char *text, ebs_estimate a, ebs_estimate b)
{
    g_autoptr(ebs_formula) formula = parsed(text);
    return ebs_formula_estimate(formula, (const ebs_estimate[]){a, b}).value;
}

START_TEST(an_estimate_needs_samples_in_every_divisor)
{
    ck_assert_double_eq(estimate_of("a / b", sampled(20, 1), sampled(40, 1)), 0.5);
    ck_assert_double_nan(estimate_of("a / b", sampled(19, 1), sampled(40, 1)));
    ck_assert_double_eq(estimate_of("100 * a / b", sampled(2, 1), sampled(40, 1)), 5);
    ck_assert_double_nan(estimate_of("100 * a / b", sampled(900, 1), sampled(19, 1)));
    ck_assert_double_eq(estimate_of("a / (a + b)", sampled(15, 1), sampled(15, 1)), 0.5);
    ck_assert_double_nan(estimate_of("2 * a / b", sampled(5, 1), (ebs_estimate){2, 0, EBS_EXACT}));
}
END_TEST

static ebs_estimate draw(GRand *random, double mean, double period)
{
    double count = -1;
    for (double time = 0; time < mean; count++)
        time -= log(1 - g_rand_double(random));
    return sampled(count, period);
}

START_TEST(error_bars_cover_the_truth_19_times_in_20)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(ebs_formula) formula = parsed("100 * (a - b) / (4 * c)");
    const double truth = 100.0 * (400 * 7 - 150 * 5) / (4 * 500 * 3);
    int covered = 0;
    for (int trial = 0; trial < 1000; trial++) {
        ebs_estimate counts[] = {draw(random, 400, 7), draw(random, 150, 5), draw(random, 500, 3)};
        ebs_estimate found = ebs_formula_estimate(formula, counts);
        covered += fabs(found.value - truth) <= 1.96 * sqrt(found.variance);
    }
    ck_assert_msg(covered >= 935 && covered <= 975, "%d", covered);
}
END_TEST

EBS_SUITE(formula, arithmetic_is_the_usual, a_division_by_zero_has_no_value_unless_if_avoids_it,
          mistakes_have_a_place, substitution_keeps_the_text_and_drops_branches_not_taken,
          an_estimate_needs_samples_in_every_divisor, error_bars_cover_the_truth_19_times_in_20)
