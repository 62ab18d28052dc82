/* Opens events as a run would, alone or as a group, and closes them again. */
#pragma once

#include "pmu/event.h"

/* As its `use` says, at this period; or if that is 0, in frequency mode at `rate`. */
struct perf_event_attr ebs_event_trial_attr(const ebs_event *event, uint64_t period, uint64_t rate);

/* Opens that attribute, behind the leader that it needs. Returns 0 or errno. */
int ebs_event_probe(const ebs_event *event, uint64_t period, uint64_t rate);

/* Whether the kernel can have these on the counters at the same time, as one group. */
bool ebs_events_form_group(const ebs_event *const *events, size_t count);

/* The same if they only count, whatever use they were tried for. */
bool ebs_events_fit_together(const ebs_event *const *events, size_t count, bool system_wide);
