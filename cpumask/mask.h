/* From the text of a CPU mask to system-wide CPU numbers. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/notices.h"

typedef struct hwloc_bitmap_s ebs_cpuset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_cpuset, hwloc_bitmap_free)

typedef struct ebs_topology ebs_topology;

/* The available CPUs are those that any of `pids` may use, or that ebs may use if there are none.
 * Leaves the caller's affinity and environment as they were. */
ebs_error *ebs_topology_load(const pid_t *pids, size_t pid_count, ebs_topology **topology);
void ebs_topology_free(ebs_topology *topology);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_topology, ebs_topology_free)

const ebs_cpuset *ebs_topology_online(const ebs_topology *topology);
const ebs_cpuset *ebs_topology_available(const ebs_topology *topology);

typedef enum {
    EBS_CPU_CORE,
    EBS_CPU_PACKAGE,
    EBS_CPU_NUMA,
    EBS_CPU_KIND,
    EBS_CPU_LEVELS
} ebs_cpu_level;

/* "core", "package", "numa", "kind", NULL */
extern const char *const ebs_cpu_level_names[];

/* The objects of a level are numbered from 0 over the whole machine, in hwloc's logical order. */
unsigned ebs_topology_count(const ebs_topology *topology, ebs_cpu_level level);
ebs_cpuset *ebs_topology_cpus(const ebs_topology *topology, ebs_cpu_level level, unsigned index);

/* False if HWLOC_SYNTHETIC or HWLOC_XMLFILE put another machine in the place of this one. */
bool ebs_topology_is_real(const ebs_topology *topology);

/* Online and offline. */
const ebs_cpuset *ebs_topology_present(const ebs_topology *topology);

/* `mask` is spelt as for --cpus. The result is never empty and holds online CPUs only. */
ebs_error *ebs_mask_resolve(const ebs_topology *topology, const char *mask, bool has_application,
                            ebs_cpuset **cpus, ebs_notices *notices);

/* "0-3,8" */
char *ebs_cpuset_format(const ebs_cpuset *cpus);

#define EBS_EACH_CPU(cpu, set)                                                                     \
    for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu))
