#include "analysis/select/moment.h"

#include <string.h>

#include "base/units.h"

#define MINUTE (60 * EBS_SECOND)
#define DAY (MINUTE * 60 * 24)
#define CENTURY_S (INT64_C(3600) * 24 * 36525)

static ebs_error *not_a_time(const char *text)
{
    return ebs_error_usage(
        "'%s' is not a time; write an offset like 12.5s, a time of day like "
        "01:23:45, a date and time like 2026-03-01T01:23:45, or seconds since 1970",
        text);
}

/* GLib reads the calendar. It wants a date, two digits of hour, and seconds. */
static char *complete(const char *text, bool daily)
{
    GString *full = g_string_new(text);
    if (daily)
        g_string_prepend(full, text[1] == ':' ? "1970-01-01T0" : "1970-01-01T");
    const char *minutes = strchr(full->str, ':');
    if (minutes && strlen(minutes) >= 3 && minutes[3] != ':')
        g_string_insert(full, minutes + 3 - full->str, ":00");
    return g_string_free(full, FALSE);
}

static int64_t named_length(const char *text)
{
    const char *minutes = strchr(text, ':');
    if (strlen(minutes) < 4 || minutes[3] != ':')
        return MINUTE;
    int64_t length = EBS_SECOND;
    const char *point = strpbrk(minutes, ".,");
    for (const char *digit = point ? point + 1 : ""; g_ascii_isdigit(*digit); digit++)
        length = MAX(length / 10, EBS_US);
    return length;
}

static GTimeZone *zone_of(const ebs_setup *setup)
{
    return g_time_zone_new_offset(
        ABS((int64_t)setup->utc_offset_s) < DAY / EBS_SECOND ? setup->utc_offset_s : 0);
}

/* Nine digits or more with no unit: as an offset, that would be over three years. */
static bool parse_epoch(const char *text, const ebs_setup *setup, ebs_moment *moment)
{
    if (!g_regex_match_simple("^@?[0-9]{9,12}([.][0-9]+)?$", text, 0, 0))
        return false;
    char *rest;
    int64_t seconds =
        g_ascii_strtoll(text + (*text == '@'), &rest, 10) - setup->start_realtime_ns / EBS_SECOND;
    moment->ns =
        CLAMP(seconds, -CENTURY_S, CENTURY_S) * EBS_SECOND - setup->start_realtime_ns % EBS_SECOND;
    moment->length_ns = EBS_SECOND;
    for (rest += *rest == '.'; *rest && moment->length_ns > 1; rest++) {
        moment->length_ns /= 10;
        moment->ns += (*rest - '0') * moment->length_ns;
    }
    return true;
}

ebs_error *ebs_parse_moment(const char *text, const ebs_setup *setup, ebs_moment *moment)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    *moment = (ebs_moment){0};
    if (parse_epoch(clean, setup, moment))
        return NULL;
    size_t before_colon = strcspn(clean, ":");
    if (!clean[before_colon]) {
        g_autoptr(ebs_error) error = ebs_parse_duration(clean, &moment->ns);
        return error ? not_a_time(text) : NULL;
    }

    moment->daily = before_colon <= 2;
    moment->length_ns = named_length(clean);
    g_autofree char *full = complete(clean, moment->daily);
    g_autoptr(GTimeZone) zone = zone_of(setup);
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(full, zone);
    if (!date)
        return not_a_time(text);

    int64_t seconds = g_date_time_to_unix(date) - setup->start_realtime_ns / EBS_SECOND;
    seconds = moment->daily ? seconds % (DAY / EBS_SECOND) : CLAMP(seconds, -CENTURY_S, CENTURY_S);
    moment->ns = seconds * EBS_SECOND + g_date_time_get_microsecond(date) * EBS_US -
                 setup->start_realtime_ns % EBS_SECOND;
    if (moment->daily) {
        int64_t last_ns = moment->ns + moment->length_ns - 1;
        moment->ns = (last_ns % DAY + DAY) % DAY - moment->length_ns + 1;
    }
    return NULL;
}

char *ebs_format_moment(const ebs_setup *setup, int64_t ns, int decimals)
{
    g_autoptr(GTimeZone) zone = zone_of(setup);
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    int64_t within_ns = setup->start_realtime_ns % EBS_US + ns;
    g_autoptr(GDateTime) utc =
        g_date_time_add(epoch, setup->start_realtime_ns / EBS_US + within_ns / EBS_US);
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
    g_autofree char *second = g_date_time_format(local, "%Y-%m-%dT%H:%M:%S");
    g_autofree char *fraction = g_date_time_format(local, "%f");
    g_autofree char *offset = g_date_time_format(local, "%:z");
    return g_strdup_printf("%s.%.*s%s", second, decimals, fraction, offset);
}
