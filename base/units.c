#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#define DIGITS "0123456789"
#define LONGEST_DURATION (EBS_SECOND * 3600 * 24 * 3650)
#define LARGEST_SIZE (INT64_C(1) << 50)

typedef struct {
    const char *name;
    int64_t factor;
} unit;

static const unit duration_units[] = {
    {"h", 3600 * EBS_SECOND},
    {"m", 60 * EBS_SECOND},
    {"s", EBS_SECOND},
    {"ms", EBS_MS},
    {"us", EBS_US},
    {"ns", 1},
    {"", EBS_SECOND},
    {"sec", EBS_SECOND},
    {"min", 60 * EBS_SECOND},
    {"µs", EBS_US},
    {NULL, 0},
};

static const unit size_units[] = {
    {"", 1},          {"b", 1},        {"k", 1 << 10},   {"kb", 1 << 10},
    {"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20},
    {"g", 1 << 30},   {"gb", 1 << 30}, {"gib", 1 << 30}, {NULL, 0},
};

/* Reads plain decimals only: strtod alone would also take "nan", "0x1p3" and signs. */
static bool parse_quantity(const char *text, const unit *units, double *value)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    size_t length = strspn(clean, DIGITS ".");
    g_autofree char *number = g_strndup(clean, length);
    char *end;
    double amount = g_ascii_strtod(number, &end);
    if (end == number || *end)
        return false;
    const char *suffix = g_strchug(clean + length);
    for (; units->name; units++) {
        if (g_ascii_strcasecmp(suffix, units->name) == 0) {
            *value = round(amount * (double)units->factor);
            return true;
        }
    }
    return false;
}

ebs_error *ebs_parse_duration(const char *text, int64_t *ns)
{
    double value;
    if (!parse_quantity(text, duration_units, &value))
        return ebs_error_usage("'%s' is not a length of time; write it like 500ms, 20s, 1.5m or 1h",
                               text);
    if (value > (double)LONGEST_DURATION)
        return ebs_error_usage("'%s' is too long; the limit is ten years", text);
    *ns = (int64_t)value;
    return NULL;
}

ebs_error *ebs_parse_size(const char *text, uint64_t *bytes)
{
    double value;
    if (!parse_quantity(text, size_units, &value))
        return ebs_error_usage("'%s' is not a size; write it like 64K, 500M or 2G", text);
    if (value > (double)LARGEST_SIZE)
        return ebs_error_usage("'%s' is too large; the limit is 1048576G", text);
    *bytes = (uint64_t)value;
    return NULL;
}

ebs_error *ebs_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    guint64 value;
    if (!g_ascii_string_to_unsigned(clean, 10, min, max, &value, NULL))
        return ebs_error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64 "%s", text,
                               min, max, clean[strspn(clean, DIGITS)] ? "; write digits only" : "");
    *count = value;
    return NULL;
}

char *ebs_format_duration(int64_t ns)
{
    if (ns == 0)
        return g_strdup("0s");
    const unit *largest = duration_units;
    while (ns % largest->factor)
        largest++;
    return g_strdup_printf("%" PRId64 "%s", ns / largest->factor, largest->name);
}
