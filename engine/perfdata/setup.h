/* Describes a perf.data recording as a result's setup does. */
#pragma once

#include "base/notices.h"
#include "engine/perfdata/survey.h"
#include "result/model.h"

/* `ids` gets the result's ID of each of the recording's events, or EBS_NONE for one that gives no
 * samples: perf's own event for tracking mappings, or a hardware trace. */
ebs_error *ebs_perf_describe(const ebs_perf_recording *recording, const ebs_perf_survey *survey,
                             ebs_notices *notices, uint32_t *ids, ebs_setup **out);

/* Whether the event's samples hold their callers in the branch records. */
static inline bool ebs_perf_has_branch_call_stack(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Whether the event has a sample with a stack at every context switch. */
bool ebs_perf_gives_switch_stacks(const ebs_perf_event *event);

/* Whether the writer of the file has unwound the stacks already, into the call chains. */
static inline bool ebs_perf_chains_are_unwound(const ebs_perf_recording *recording,
                                               const struct perf_event_attr *attr)
{
    return (recording->from_simpleperf && attr->exclude_callchain_user) ||
           (recording->perf_version && g_str_has_prefix(recording->perf_version, "ebs"));
}
