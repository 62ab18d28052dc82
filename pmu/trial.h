/* Finds, by opening it, the form in which the kernel takes an event. */
#pragma once

#include "pmu/event.h"

/* For an event from ebs_event_encode. Steps down to the privilege levels, the precision and the
 * fields that the kernel allows for this use, and sets the periods; it substitutes nothing. The
 * error is a usage error with the kernel's errnum and the remedy. */
ebs_error *ebs_event_try(ebs_event *event, const ebs_event_use *use);

/* Why a tried event did not get more precision. */
const char *ebs_event_why_less_precise(const ebs_event *event);

/* Whether a tried event can be sampled at this period; or if that is 0, in frequency mode. */
ebs_error *ebs_event_check_period(const ebs_event *event, uint64_t period, uint64_t rate);
