#include "base/text.h"
#include "base/units.h"
#include "tests/unit/suite.h"

static int64_t duration(const char *text)
{
    int64_t ns = -1;
    assert_ok(ebs_parse_duration(text, &ns));
    return ns;
}

START_TEST(durations_take_units_and_spaces)
{
    ck_assert_int_eq(duration("500ms"), 500 * EBS_MS);
    ck_assert_int_eq(duration(" 500 MS "), 500 * EBS_MS);
    ck_assert_int_eq(duration("1.5m"), 90 * EBS_SECOND);
    ck_assert_int_eq(duration("1h"), 3600 * EBS_SECOND);
    ck_assert_int_eq(duration(".25"), 250 * EBS_MS);
}
END_TEST

START_TEST(bad_durations_are_refused)
{
    const char *bad[] = {"", "s", "-1s", "nan", "1e3", "0x10", "1.2.3s", "1,5s", "5 parsecs"};
    int64_t ns;
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_fails(ebs_parse_duration(bad[i], &ns), "not a length of time");
    assert_fails(ebs_parse_duration("99999999999999999999h", &ns), "too long");
}
END_TEST

START_TEST(formatted_durations_read_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 1000; i++) {
        int64_t ns = (int64_t)g_rand_int_range(random, 0, 100000) *
                     g_rand_int_range(random, 1, 1000) * (i % 2 ? EBS_MS : 1);
        g_autofree char *text = ebs_format_duration(ns);
        ck_assert_int_eq(duration(text), ns);
    }
}
END_TEST

START_TEST(sizes_and_counts)
{
    uint64_t value;
    assert_ok(ebs_parse_size("1.5 MiB", &value));
    ck_assert_uint_eq(value, 1572864);
    assert_fails(ebs_parse_size("5X", &value), "not a size");
    assert_ok(ebs_parse_count(" 42 ", 1, 100, &value));
    ck_assert_uint_eq(value, 42);
    assert_fails(ebs_parse_count("0", 1, 100, &value), "from 1 to 100");
    assert_fails(ebs_parse_count("1,000", 1, 10000, &value), "digits only");
}
END_TEST

START_TEST(printable_text_cannot_drive_a_terminal)
{
    g_autofree char *text = ebs_text_printable("a\033[2J\n\xff é");
    ck_assert_str_eq(text, "a\\x1b[2J\\x0a\uFFFD é");
}
END_TEST

START_TEST(nearest_word)
{
    const char *const words[] = {"duration", "delay", "available-indexes", NULL};
    ck_assert_str_eq(ebs_text_nearest("duratoin", words), "duration");
    ck_assert_str_eq(ebs_text_nearest("DELY", words), "delay");
    ck_assert_str_eq(ebs_text_nearest("avail", words), "available-indexes");
    ck_assert_ptr_null(ebs_text_nearest("xyz", words));
}
END_TEST

EBS_SUITE(base, durations_take_units_and_spaces, bad_durations_are_refused,
          formatted_durations_read_back, sizes_and_counts, printable_text_cannot_drive_a_terminal,
          nearest_word)
