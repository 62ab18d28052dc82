/* Moments of a recording, as users type and read them. A recording's zone is the offset from UTC
 * that it started with, whatever the reader's own. */
#pragma once

#include "base/error.h"
#include "result/model.h"

typedef struct {
    int64_t ns;        /* since the recording's start; negative if before it */
    int64_t length_ns; /* of what was named: "01:23:45" is a whole second, an offset has none */
    bool daily;        /* it had no date, so it comes again every 24 hours */
} ebs_moment;

/* Reads an offset ("12.5s"), a time of day ("01:23", "01:23:45.5") or an ISO 8601 date and time.
 * A time of day means the first one that was not yet over when the recording started. */
ebs_error *ebs_parse_moment(const char *text, const ebs_setup *setup, ebs_moment *moment);

/* ISO 8601, with 3 or 6 `decimals`: "2026-03-01T01:23:45.500+01:00". */
char *ebs_format_moment(const ebs_setup *setup, int64_t ns, int decimals);
