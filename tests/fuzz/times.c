/* Durations, sizes, counts and moments. */
#include "analysis/select/moment.h"
#include "base/units.h"
#include "tests/fuzz/fuzz.h"

static void check_duration(const char *text)
{
    int64_t ns, again;
    if (!succeeds(ebs_parse_duration(text, &ns)))
        return;
    REQUIRE(ns >= 0);
    g_autofree char *written = ebs_format_duration(ns);
    REQUIRE(succeeds(ebs_parse_duration(written, &again)) && again == ns);
}

static void check_moment(const char *text, int utc_offset_s)
{
    ebs_setup setup = {.start_realtime_ns = 1772324625 * EBS_SECOND, .utc_offset_s = utc_offset_s};
    ebs_moment moment;
    if (!succeeds(ebs_parse_moment(text, &setup, &moment)))
        return;
    REQUIRE(moment.length_ns >= 0);
    g_free(ebs_format_moment(&setup, moment.ns, 6));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    uint64_t number;
    check_duration(text);
    check_moment(text, size % 2 ? 19800 : -28800);
    succeeds(ebs_parse_size(text, &number));
    if (succeeds(ebs_parse_count(text, 3, INT64_MAX, &number)))
        REQUIRE(number >= 3 && number <= INT64_MAX);
    return 0;
}
