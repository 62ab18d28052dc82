#include "cpumask/mask.h"

#include "cpumask/syntax.h"

static char *format_difference(const ebs_cpuset *these, const ebs_cpuset *without)
{
    g_autoptr(ebs_cpuset) rest = hwloc_bitmap_alloc();
    hwloc_bitmap_andnot(rest, these, without);
    return ebs_cpuset_format(rest);
}

static char *format_count(unsigned count)
{
    return count == 1 ? g_strdup("0") : g_strdup_printf("0-%u", count - 1);
}

static ebs_error *select_numbers(const ebs_topology *topology, const ebs_cpuset *numbers,
                                 ebs_cpuset *cpus, ebs_notices *notices)
{
    const ebs_cpuset *online = ebs_topology_online(topology);
    g_autofree char *choice = ebs_cpuset_format(online);
    g_autofree char *absent = format_difference(numbers, ebs_topology_present(topology));
    g_autofree char *offline = format_difference(numbers, online);
    hwloc_bitmap_and(cpus, numbers, online);
    if (*absent)
        return ebs_error_usage("this machine has no CPU %.60s; choose from %s", absent, choice);
    if (hwloc_bitmap_iszero(cpus))
        return ebs_error_usage("CPU %s is offline; choose from %s", offline, choice);
    if (*offline)
        ebs_notice(notices, "CPU %s is offline, and is left out of the mask", offline);
    return NULL;
}

static ebs_error *select_indexes(const ebs_topology *topology, const ebs_cpuset *indexes,
                                 ebs_cpuset *cpus)
{
    const ebs_cpuset *available = ebs_topology_available(topology);
    int count = hwloc_bitmap_weight(available);
    if (hwloc_bitmap_last(indexes) >= count) {
        g_autofree char *list = ebs_cpuset_format(available);
        g_autofree char *choice = format_count(count);
        return ebs_error_usage("there is no index %d, as %d CPU%s available (%s); choose from "
                               "index:%s",
                               hwloc_bitmap_last(indexes), count, count == 1 ? " is" : "s are",
                               list, choice);
    }
    for (int index = 0, cpu = -1; index < count; index++) {
        cpu = hwloc_bitmap_next(available, cpu);
        if (hwloc_bitmap_isset(indexes, index))
            hwloc_bitmap_set(cpus, cpu);
    }
    return NULL;
}

static ebs_error *select_objects(const ebs_topology *topology, ebs_cpu_level level,
                                 const ebs_cpuset *indexes, ebs_cpuset *cpus)
{
    const char *name = ebs_cpu_level_names[level];
    int count = (int)ebs_topology_count(topology, level);
    for (int index = -1; (index = hwloc_bitmap_next(indexes, index)) >= 0;) {
        if (count == 0)
            return ebs_error_usage("this machine reports no %s; give CPU numbers", name);
        if (index >= count) {
            g_autofree char *choice = format_count(count);
            return ebs_error_usage("this machine has no %s %d; choose from %s:%s", name, index,
                                   name, choice);
        }
        g_autoptr(ebs_cpuset) inside = ebs_topology_cpus(topology, level, index);
        hwloc_bitmap_or(cpus, cpus, inside);
    }
    return NULL;
}

static ebs_error *select_cpus(const ebs_topology *topology, const ebs_mask *mask, ebs_cpuset *cpus,
                              ebs_notices *notices)
{
    switch (mask->mode) {
    case EBS_MASK_ALL:
        hwloc_bitmap_copy(cpus, ebs_topology_online(topology));
        break;
    case EBS_MASK_AVAILABLE:
        hwloc_bitmap_copy(cpus, ebs_topology_available(topology));
        break;
    case EBS_MASK_SYSTEM:
        return select_numbers(topology, mask->numbers, cpus, notices);
    case EBS_MASK_INDEXES:
        return select_indexes(topology, mask->numbers, cpus);
    case EBS_MASK_TOPOLOGY:
        for (int level = 0; level < EBS_CPU_LEVELS; level++)
            EBS_TRY(select_objects(topology, level, mask->objects[level], cpus));
        if (hwloc_bitmap_iszero(cpus))
            return ebs_error_usage("it holds no online CPU; 'ebs cpus' shows the topology");
    }
    return NULL;
}

/* A batch job's owner who writes 0-1 usually means the job's first two CPUs. */
static ebs_error *check_reach(const ebs_topology *topology, const ebs_mask *mask,
                              const ebs_cpuset *cpus, ebs_notices *notices)
{
    const ebs_cpuset *available = ebs_topology_available(topology);
    bool reachable = hwloc_bitmap_intersects(cpus, available);
    if (reachable && !mask->bare)
        return NULL;
    g_autofree char *outside = format_difference(cpus, available);
    g_autofree char *inside = ebs_cpuset_format(available);
    if (!*outside)
        return NULL;
    if (reachable || !mask->bare) {
        ebs_notice(notices,
                   "CPU %s is in the mask but not available to the application, which may use %s; "
                   "it is sampled there only if it moves itself",
                   outside, inside);
        return NULL;
    }
    int count = hwloc_bitmap_weight(available);
    g_autofree char *typed = ebs_cpuset_format(mask->numbers);
    g_autofree char *indexes =
        hwloc_bitmap_last(mask->numbers) < count ? g_strdup(typed) : format_count(count);
    return ebs_error_usage("none of its CPUs is available to the application, which may use %s; "
                           "did you mean index:%s? To insist, write system:%s",
                           inside, indexes, typed);
}

ebs_error *ebs_mask_resolve(const ebs_topology *topology, const char *mask, bool has_application,
                            ebs_cpuset **cpus, ebs_notices *notices)
{
    g_autoptr(ebs_mask) parsed = NULL;
    EBS_TRY(ebs_mask_parse(mask, &parsed));
    if (!ebs_topology_is_real(topology))
        ebs_notice(notices, "the topology comes from an HWLOC_ variable, not from this machine");
    g_autoptr(ebs_cpuset) selected = hwloc_bitmap_alloc();
    ebs_error *error = select_cpus(topology, parsed, selected, notices);
    if (!error && has_application)
        error = check_reach(topology, parsed, selected, notices);
    if (!error)
        *cpus = g_steal_pointer(&selected);
    return ebs_error_prefix(error, "CPU mask '%.60s': ", mask);
}
