/* Which processor and kernel this is, as far as the choice of events depends on it. */
#pragma once

#include "pmu/sysfs.h"

/* On x86, vendor, family, model and stepping as perf spells them: "GenuineIntel-6-8F-8". On Arm,
 * implementer, part and revision: "Arm-41-D49-r0p3". Empty if it cannot be read. */
char *ebs_cpu_id(const ebs_core_pmu *core);

/* `pattern` is a regular expression for the ID's first parts, such as "GenuineIntel-6-(8F|CF)". */
bool ebs_cpu_id_matches(const char *pattern, const char *id);

bool ebs_cpu_is_intel(void);

/* Whether cores run two or more threads. */
bool ebs_cpu_has_smt(void);

bool ebs_kernel_is_at_least(int major, int minor);
