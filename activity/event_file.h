/* Event files: the user's own, the shipped one, and the tables that adapt that one to each CPU. */
#pragma once

#include "activity/groups.h"
#include "pmu/sysfs.h"

/* A folder of further CPU tables, which come before the shipped ones. */
#define EBS_CPU_TABLES "EBS_CPU_TABLES"

/* The ebs_event_groups of an event file, in the form for counting or for sampling. If `path` is
 * NULL they are the shipped ones, each as the table of this machine's CPU has it. */
ebs_error *ebs_event_file_load(const char *path, bool counting, GPtrArray **groups);

/* The slots in a cycle on this kind of core, or 0 if no table says. */
uint64_t ebs_core_width(const ebs_core_pmu *core);
