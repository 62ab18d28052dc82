/* Durations, sizes and counts as users type and read them. Parse errors are usage errors. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define EBS_US INT64_C(1000)
#define EBS_MS INT64_C(1000000)
#define EBS_SECOND INT64_C(1000000000)
#define EBS_KIB ((size_t)1 << 10)
#define EBS_MIB ((size_t)1 << 20)

/* "500ms", "500 ms", "20s", "1.5m", "1h"; a bare number is seconds. From 0 to ten years. */
ebs_error *ebs_parse_duration(const char *text, int64_t *ns);

/* "4096", "64K", "500M", "1.5 GiB": powers of 1024. */
ebs_error *ebs_parse_size(const char *text, uint64_t *bytes);

/* A whole decimal number from `min` to `max`. */
ebs_error *ebs_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count);

/* The shortest text that ebs_parse_duration reads back exactly: "20s", "500ms". */
char *ebs_format_duration(int64_t ns);

static inline double ebs_seconds(int64_t ns)
{
    return (double)ns / EBS_SECOND;
}

static inline int64_t ebs_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * EBS_SECOND + now.tv_nsec;
}
