/* Which events can tell a sample's data address or its branches, and how the kernel is asked. */
#pragma once

#include "pmu/event.h"

/* Whether it is one of Intel's events whose precise samples have the data's address. */
bool ebs_event_is_memory_access(const ebs_event *event);

/* Sets `addresses` and the attribute's fields for what `use` asks, at the precision that the
 * attribute has now. */
void ebs_event_set_sample_fields(ebs_event *event);
