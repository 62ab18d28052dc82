#include "analysis/select/moment.h"
#include "base/units.h"
#include "tests/unit/suite.h"

#define HOUR (3600 * EBS_SECOND)

/* 2026-01-01 23:59:58.25 in India. */
static const ebs_setup setup = {
    .start_realtime_ns = 1767292198 * EBS_SECOND + 250 * EBS_MS,
    .utc_offset_s = 5 * 3600 + 1800,
};

static int64_t moment(const char *text)
{
    ebs_moment parsed;
    assert_ok(ebs_parse_moment(text, &setup, &parsed));
    return parsed.ns;
}

START_TEST(offsets_are_durations)
{
    ck_assert_int_eq(moment("12.5s"), 12500 * EBS_MS);
    ck_assert_int_eq(moment(" 250 ms "), 250 * EBS_MS);
    ck_assert_int_eq(moment("3"), 3 * EBS_SECOND);
}
END_TEST

START_TEST(times_of_day_cross_midnight_in_the_recordings_zone)
{
    ck_assert_int_eq(moment("23:59:59"), 750 * EBS_MS);
    ck_assert_int_eq(moment("00:00:01.5"), 3250 * EBS_MS);
    ck_assert_int_eq(moment("0:00:01,5"), 3250 * EBS_MS);
    ck_assert_int_eq(moment("00:00"), 1750 * EBS_MS);
    ck_assert_int_eq(moment("18:30:00Z"), 1750 * EBS_MS);
}
END_TEST

START_TEST(the_second_that_holds_the_start_is_not_tomorrows)
{
    ck_assert_int_eq(moment("23:59:58"), -250 * EBS_MS);
    ck_assert_int_eq(moment("23:59"), -58250 * EBS_MS);
    ck_assert_int_eq(moment("23:59:57"), 24 * HOUR - 1250 * EBS_MS);
}
END_TEST

START_TEST(a_long_number_is_seconds_since_the_epoch)
{
    ck_assert_int_eq(moment("1767292200"), 1750 * EBS_MS);
    ck_assert_int_eq(moment("@1767292198.250001"), EBS_US);
    ck_assert_int_eq(moment("1767292198.2500000009"), 0);
    ck_assert_int_eq(moment("1767292198"), -250 * EBS_MS);
    ck_assert_int_eq(moment("86400"), 24 * HOUR);
}
END_TEST

START_TEST(dates_name_one_day)
{
    ck_assert_int_eq(moment("2026-01-03T00:00:00"), 24 * HOUR + 1750 * EBS_MS);
    ck_assert_int_eq(moment("2026-01-02 00:00"), 1750 * EBS_MS);
    ck_assert_int_eq(moment("2026-01-01T19:30:00+01:00"), 1750 * EBS_MS);
    ck_assert_int_lt(moment("0001-01-01T00:00:00"), 0);
    ck_assert_int_gt(moment("9999-12-31T00:00:00"), 0);
}
END_TEST

START_TEST(what_is_printed_reads_back)
{
    g_autofree char *text = ebs_format_moment(&setup, 2 * EBS_SECOND, 3);
    ck_assert_str_eq(text, "2026-01-02T00:00:00.250+05:30");
    ebs_setup odd = setup;
    odd.start_realtime_ns += 700;
    g_autofree char *exact = ebs_format_moment(&odd, 2 * EBS_SECOND - 700, 3);
    ck_assert_str_eq(exact, text);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 1000; i++) {
        int64_t ns = g_rand_int(random) * EBS_US * 101;
        g_autofree char *printed = ebs_format_moment(&setup, ns, 6);
        ck_assert_int_eq(moment(printed), ns);
    }
}
END_TEST

START_TEST(other_text_is_refused)
{
    const char *bad[] = {"",      ":",     "1:",          "1:2",    "25:00:00", "12:60:00",
                         "-1s",   "noon",  "01:23:45:67", "1:23pm", "::",       "2026-02-30T00:00",
                         "\xff:", "1:\xff"};
    ebs_moment parsed;
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_fails(ebs_parse_moment(bad[i], &setup, &parsed), "is not a time");
}
END_TEST

EBS_SUITE(moments, offsets_are_durations, times_of_day_cross_midnight_in_the_recordings_zone,
          the_second_that_holds_the_start_is_not_tomorrows, dates_name_one_day,
          a_long_number_is_seconds_since_the_epoch, what_is_printed_reads_back,
          other_text_is_refused)
