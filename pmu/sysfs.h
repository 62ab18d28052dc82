/* The PMUs that the kernel describes in sysfs. $EBS_FSROOT replaces "/" for /sys, /proc/sys
 * and /proc/cpuinfo, so that another machine's files can be replayed. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Where a file of /sys or /proc is to be read. */
char *ebs_system_path(const char *path);

/* A small file's text without the space around it, or NULL. */
char *ebs_system_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* /proc/sys/kernel/NAME */
int64_t ebs_sysctl(const char *name, int64_t otherwise);

/* One kind of core's PMU. A hybrid CPU has several. */
typedef struct {
    char *name;
    uint32_t type;
    char *cpus; /* a kernel list, or NULL for all */
} ebs_core_pmu;

/* Of ebs_core_pmu, by first CPU; read once. Empty where there is no hardware PMU. */
const GArray *ebs_core_pmus(void);
const ebs_core_pmu *ebs_core_pmu_named(const char *name);

/* -1 if there is no such PMU. */
int64_t ebs_sysfs_pmu_type(const char *pmu);

/* Sorted; never NULL. */
GStrv ebs_sysfs_pmus(void);
GStrv ebs_sysfs_events(const char *pmu);

/* A file in the PMU's folder, such as "caps" and "max_precise", or NULL. */
char *ebs_sysfs_pmu_text(const char *pmu, const char *folder, const char *name);

/* Puts "event=0x3c,inv" or an event's name into the config words. */
ebs_error *ebs_sysfs_apply_terms(const char *pmu, const char *terms, struct perf_event_attr *attr);
