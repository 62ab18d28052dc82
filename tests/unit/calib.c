#include <math.h>

#include "base/units.h"
#include "calib/allowance.h"
#include "calib/busy_meter.h"
#include "calib/period.h"
#include "tests/unit/suite.h"

enum {
    TARGET = 1000,
    STEP_MS = 40
};

/* Feeds `seconds` of events at `rate`, and returns how often the value changed. */
static int feed(ebs_calibrator *calibrator, ebs_rate_measurement *tally, double rate,
                double seconds)
{
    int changes = 0;
    for (int step = 0; step < (int)(seconds * 1000 / STEP_MS); step++) {
        tally->count += (uint64_t)(rate * STEP_MS / 1000);
        tally->busy_ns += STEP_MS * EBS_MS;
        changes += ebs_calibrator_update(calibrator, *tally);
    }
    return changes;
}

static void assert_on_target(const ebs_calibrator *calibrator, double rate)
{
    ck_assert_double_eq_tol(rate / (double)calibrator->period, TARGET, 0.2 * TARGET);
}

START_TEST(any_rate_is_met_within_half_a_second_and_again_after_a_move)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 300; i++) {
        ebs_calibrator calibrator = {.target = TARGET, .lowest = 1, .step = 1};
        ebs_rate_measurement tally = {0};
        for (int phase = 0; phase < 3; phase++) {
            double rate = pow(10, g_rand_double_range(random, 4, 10));
            feed(&calibrator, &tally, rate, 0.48);
            assert_on_target(&calibrator, rate);
            feed(&calibrator, &tally, rate, 0.52);
            ck_assert_int_eq(feed(&calibrator, &tally, rate, 2), 0);
        }
    }
}
END_TEST

START_TEST(a_rate_that_swings_is_not_chased_for_ever)
{
    ebs_calibrator calibrator = {.target = TARGET, .lowest = 1, .step = 1};
    ebs_rate_measurement tally = {0};
    int changes = 0;
    for (int swing = 0; swing < 100; swing++)
        changes += feed(&calibrator, &tally, swing % 2 ? 1e6 : 3e6, 0.08);
    ck_assert_int_lt(changes, 25);
}
END_TEST

START_TEST(a_rare_event_gets_the_lowest_value)
{
    ebs_calibrator calibrator = {.target = TARGET, .lowest = 7, .step = 1};
    feed(&calibrator, &(ebs_rate_measurement){0}, 50, 1);
    ck_assert(calibrator.period == 7 && calibrator.too_rare);
    ck_assert_uint_eq(ebs_period_choose(0, TARGET, 144, 16), 144);
    ck_assert_uint_eq(ebs_period_choose(1e9, TARGET, 144, 16) % 16, 0);
}
END_TEST

START_TEST(samples_spread_evenly_over_any_round_loop)
{
    enum {
        SAMPLES = 1000,
        PARTS = 10
    };
    const uint64_t loops[] = {100000, 250000, 500000, 1000000, 2000000, 4000000, 10000000};
    uint64_t period = ebs_period_choose(1e9, TARGET, 1, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(loops); i++) {
        int hits[PARTS] = {0};
        for (uint64_t sample = 0; sample < SAMPLES; sample++)
            hits[sample * period % loops[i] * PARTS / loops[i]]++;
        for (int part = 0; part < PARTS; part++)
            ck_assert_int_le(abs(hits[part] - SAMPLES / PARTS), 20);
    }
}
END_TEST

/* Two kinds of core: four CPUs that are always busy, and four that are busy a tenth of the time. */
START_TEST(busy_time_is_that_of_the_events_own_cpus_and_leaves_pauses_out)
{
    const double busy_shares[] = {1, 0.1};
    for (size_t kind = 0; kind < G_N_ELEMENTS(busy_shares); kind++) {
        ebs_busy_meter meter = {0};
        ebs_cpu_reading now = {.time_ns = 5 * EBS_SECOND, .idle_ns = 9 * EBS_SECOND, .cpus = 4};
        ebs_rate_measurement sum = {0};
        for (int step = 0; step < 50; step++) {
            int64_t enabled_ns = STEP_MS * EBS_MS * now.cpus,
                    pause_ns = step == 20 ? EBS_SECOND : 0;
            int64_t busy_ns = (int64_t)(busy_shares[kind] * (double)enabled_ns);
            now.time_ns += STEP_MS * EBS_MS + pause_ns;
            now.enabled_ns += enabled_ns;
            now.idle_ns += enabled_ns - busy_ns + pause_ns * now.cpus;
            now.count += 3 * (uint64_t)busy_ns;
            sum = ebs_busy_meter_add(&meter, now);
        }
        ck_assert_int_gt(sum.busy_ns, 0);
        ck_assert_uint_eq(sum.count, 3 * (uint64_t)sum.busy_ns);
    }
}
END_TEST

START_TEST(bursts_are_allowed_but_a_quiet_hour_earns_no_flood)
{
    ebs_allowance allowance = {.burst = 10000, .per_second = 1000};
    ck_assert(ebs_allowance_covers(&allowance, 9000, EBS_MS));
    ck_assert(ebs_allowance_covers(&allowance, 18000, 10 * EBS_SECOND));
    ck_assert(ebs_allowance_covers(&allowance, 18000, 3600 * EBS_SECOND));
    ck_assert(!ebs_allowance_covers(&allowance, 30000, 3601 * EBS_SECOND));
}
END_TEST

EBS_SUITE(calib, bursts_are_allowed_but_a_quiet_hour_earns_no_flood,
          busy_time_is_that_of_the_events_own_cpus_and_leaves_pauses_out,
          any_rate_is_met_within_half_a_second_and_again_after_a_move,
          a_rate_that_swings_is_not_chased_for_ever, a_rare_event_gets_the_lowest_value,
          samples_spread_evenly_over_any_round_loop)
