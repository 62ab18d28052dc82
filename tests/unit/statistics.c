/* Error rates, from seeded simulations of sampling. */
#include "analysis/statistics.h"

#include <math.h>

#include "analysis/diff/change.h"
#include "tests/unit/suite.h"

enum {
    TRIES = 1000,
    MOST_ROWS = 200
};

START_TEST(distributions_match_their_closed_forms)
{
    ck_assert_double_eq_tol(ebs_binomial_p(8, 2, 0.5), 2 * 56.0 / 1024, 1e-9);
    ck_assert_double_eq_tol(ebs_binomial_p(0, 10, 0.25), 2 * pow(0.75, 10), 1e-9);
    ck_assert_double_eq_tol(ebs_binomial_p(5e8 + 30990, 5e8 - 30990, 0.5), 0.05, 1e-3);
    ck_assert_double_eq(ebs_binomial_p(7, 7, 0.5), 1);
    ck_assert_double_eq_tol(ebs_student_p(3, 1), 1 - 2 * atan(3) / G_PI, 1e-9);
    ck_assert_double_eq_tol(ebs_student_p(-3, 2), 1 - 3 / sqrt(11), 1e-9);
}
END_TEST

/* A tenth of the samples weigh `heavy` times as much as the rest. */
static double coverage(double share, int samples, double heavy)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int covered = 0;
    for (int try = 0; try < TRIES; try++) {
        ebs_weighed part = {0}, whole = {0};
        for (int i = 0; i < samples; i++) {
            double weight = i % 10 ? 1 : heavy;
            whole = (ebs_weighed){whole.sum + weight, whole.squares + weight * weight};
            if (g_rand_double(random) < share)
                part = (ebs_weighed){part.sum + weight, part.squares + weight * weight};
        }
        covered += fabs(part.sum / whole.sum - share) <= ebs_share_error(part, whole);
    }
    return (double)covered / TRIES;
}

START_TEST(error_bars_cover_19_in_20_whatever_the_weights)
{
    const double shares[] = {0.05, 0.2, 0.5, 0.9}, weights[] = {1, 7, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(weights); j++) {
            double covered = coverage(shares[i], 1500, weights[j]);
            ck_assert_msg(covered > 0.935 && covered < 0.99, "%g at a share of %g and weight %g",
                          covered, shares[i], weights[j]);
        }
    ck_assert_double_gt(coverage(0.003, 1000, 1), 0.925);
    ck_assert_double_gt(coverage(0.1, 30, 1), 0.925);
}
END_TEST

typedef struct {
    int rows;          /* the Nth has 1/N of the first one's events */
    double events;     /* in the first row */
    double growth;     /* of the first row */
    double weights[2]; /* before and after */
    int runs[2];
    double noise;        /* from run to run, in each row */
    double second_noise; /* more of it in the second row alone */
} experiment;

static double normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static double poisson(GRand *random, double mean)
{
    if (mean > 100)
        return round(mean + sqrt(mean) * normal(random));
    int count = 0;
    for (double left = g_rand_double(random) / exp(-mean); left > 1; count++)
        left *= g_rand_double(random);
    return count;
}

static ebs_side simulate(GRand *random, const experiment *setup, int row, int side)
{
    double weight = setup->weights[side];
    double mean = setup->events / (row + 1) * (side && !row ? 1 + setup->growth : 1);
    double noise = setup->noise + (row == 1 ? setup->second_noise : 0);
    ebs_side sums = {.runs = setup->runs[side], .typical_weight = weight};
    for (int run = 0; run < setup->runs[side]; run++) {
        double sum = weight * poisson(random, mean * exp(noise * normal(random)) / weight);
        sums.sum += sum;
        sums.squares += sum * weight;
        sums.run_squares += sum * sum;
    }
    return sums;
}

/* The share of tries that mark the first row if it grew, or else any row. */
static double marked(experiment setup)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int count = 0;
    for (int try = 0; try < TRIES; try++) {
        ebs_change changes[MOST_ROWS];
        ebs_test tests[MOST_ROWS];
        for (int row = 0; row < setup.rows; row++) {
            changes[row].before = simulate(random, &setup, row, 0);
            changes[row].after = simulate(random, &setup, row, 1);
        }
        double noise = ebs_common_noise(changes, setup.rows);
        for (int row = 0; row < setup.rows; row++)
            tests[row] = ebs_test_change(&changes[row], noise);
        ebs_mark_significant(tests, setup.rows, EBS_FALSE_ALARMS);
        bool any = false;
        for (int row = 0; row < (setup.growth > 0 ? 1 : setup.rows); row++)
            any |= tests[row].significant;
        count += any;
    }
    return (double)count / TRIES;
}

START_TEST(equal_counts_mark_nothing_19_times_in_20)
{
    const experiment cases[] = {
        {3, 1000, 0, {1, 1}, {1, 1}, 0, 0},      {200, 1000, 0, {1, 1}, {1, 1}, 0, 0},
        {200, 1e5, 0, {1, 1}, {1, 1}, 0, 0},     {200, 1e4, 0, {1, 50}, {1, 1}, 0, 0},
        {50, 1e5, 0, {1, 1}, {3, 3}, 0.1, 0},    {50, 1e5, 0, {1, 1}, {2, 2}, 0.1, 0},
        {50, 1e5, 0, {1, 1}, {1, 4}, 0.1, 0},    {50, 1e5, 0, {1, 1}, {1, 2}, 0.1, 0},
        {3, 1e5, 0, {1, 1}, {3, 3}, 0.001, 0.2}, {50, 1e5, 0, {1, 1}, {5, 5}, 0.01, 0.2},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double share = marked(cases[i]);
        ck_assert_msg(share <= 0.05, "case %zu marks in %g of its tries", i, share);
    }
}
END_TEST

START_TEST(thirty_percent_more_is_marked)
{
    const experiment cases[] = {
        {3, 500, 0.3, {1, 1}, {1, 1}, 0, 0},     {200, 1000, 0.3, {1, 1}, {1, 1}, 0, 0},
        {50, 1e4, 0.3, {1, 10}, {1, 1}, 0, 0},   {10, 1e4, 0.3, {1, 1}, {3, 3}, 0.03, 0},
        {50, 1e4, 0.3, {1, 1}, {5, 5}, 0.05, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double share = marked(cases[i]);
        ck_assert_msg(share >= 0.95, "case %zu marks in only %g of its tries", i, share);
    }
}
END_TEST

EBS_SUITE(statistics, distributions_match_their_closed_forms,
          error_bars_cover_19_in_20_whatever_the_weights, equal_counts_mark_nothing_19_times_in_20,
          thirty_percent_more_is_marked)
