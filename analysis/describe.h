/* The one description of a result, which `ebs info` prints and the page carries. */
#pragma once

#include <jansson.h>

#include "analysis/select/losses.h"
#include "result/fields.h"

json_t *ebs_describe_result(const ebs_result *result);

/* Why the recording ended. A perf.data tells only whether a launched program did. */
const char *ebs_describe_stop(const ebs_result *result);

/* The profiled threads, or processes. */
size_t ebs_count_threads(const ebs_result *result, bool processes);

/* Whether any event's samples may carry it. */
static inline bool ebs_setup_has_field(const ebs_setup *setup, ebs_field field)
{
    for (guint id = 0; id < setup->events->len; id++)
        if (g_array_index(setup->events, ebs_recorded_event, id).fields & EBS_FIELD_BIT(field))
            return true;
    return false;
}

/* Then it has no activity, and no counts to hold its samples against. */
static inline bool ebs_is_imported(const ebs_setup *setup)
{
    return setup->imported_from && *setup->imported_from;
}

/* How to record such a result so that it has context switches. */
static inline const char *ebs_switches_remedy(const ebs_setup *setup)
{
    return ebs_is_imported(setup) ? "with perf's --switch-events" : "without --no-switches";
}
