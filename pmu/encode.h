/* From a name to the kernel's codes, without opening anything. */
#pragma once

#include "pmu/event.h"
#include "pmu/generic.h"

/* Appends one ebs_event for each PMU that the name means, with `name`, `requested`, `cpus`, `pmu`,
 * `kind`, `attr`, `period`, `precise_asked` and `levels_named` set. */
ebs_error *ebs_event_encode(const char *name, GPtrArray *events);

/* The same, but an error calls the event `shown`. */
ebs_error *ebs_event_encode_as(const char *name, const char *shown, GPtrArray *events);

/* Every "pmu/event/" in sysfs; its description is its terms. */
void ebs_event_each_sysfs_name(ebs_name_visitor *visit, void *context);
