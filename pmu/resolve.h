/* What to do about an event that does not open as it was asked for, and what to tell the user. */
#pragma once

#include "pmu/event.h"

/* Appends one ebs_event to `events`, or one per core type on a hybrid CPU. Each was opened once,
 * for the request's use, to see that it works.
 * An unknown or malformed name is a usage error with errnum 0 and the nearest name. A known event
 * that cannot be used here is a usage error with the kernel's errnum and the remedy. */
ebs_error *ebs_event_resolve(const ebs_event_request *request, GPtrArray *events,
                             ebs_notices *notices);

/* "count" or "sample" */
static inline const char *ebs_use_verb(const ebs_event_use *use)
{
    return use->counting ? "count" : "sample";
}
