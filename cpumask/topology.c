/* The machine's CPUs, as hwloc sees them. */
#include <errno.h>
#include <hwloc/linux.h>
#include <stdlib.h>

#include "cpumask/mask.h"

#define PLUGINS_VARIABLE "HWLOC_PLUGINS_PATH"

struct ebs_topology {
    hwloc_topology_t hwloc;
    ebs_cpuset *available;
};

const char *const ebs_cpu_level_names[] = {"core", "package", "numa", "kind", NULL};

char *ebs_cpuset_format(const ebs_cpuset *cpus)
{
    size_t size = hwloc_bitmap_list_snprintf(NULL, 0, cpus) + 1;
    char *text = g_malloc0(size);
    hwloc_bitmap_list_snprintf(text, size, cpus);
    return text;
}

static const hwloc_obj_type_t object_types[] = {
    [EBS_CPU_CORE] = HWLOC_OBJ_CORE,
    [EBS_CPU_PACKAGE] = HWLOC_OBJ_PACKAGE,
    [EBS_CPU_NUMA] = HWLOC_OBJ_NUMANODE,
};

/* Plug-ins load GPU and PCI libraries, which is slow. Only the environment turns them off, and
 * the application inherits the environment, so the variable is taken away again. */
static int init_without_plugins(hwloc_topology_t *hwloc)
{
    if (getenv(PLUGINS_VARIABLE))
        return hwloc_topology_init(hwloc);
    setenv(PLUGINS_VARIABLE, "", 1);
    int status = hwloc_topology_init(hwloc);
    unsetenv(PLUGINS_VARIABLE);
    return status;
}

static int discover(hwloc_topology_t hwloc)
{
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x20800
    flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS;
#endif
    hwloc_topology_set_flags(hwloc, flags);
    hwloc_topology_set_cache_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_io_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    /* The x86 back end moves the calling thread to each CPU in turn. */
    hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    return hwloc_topology_load(hwloc);
}

/* hwloc_get_proc_cpubind gives up on a process that keeps creating threads. */
static ebs_error *add_process_affinity(ebs_topology *topology, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    g_autoptr(ebs_cpuset) affinity = hwloc_bitmap_alloc();
    if (hwloc_linux_get_tid_cpubind(topology->hwloc, pid, affinity) != 0)
        return errno == ESRCH ? ebs_error_usage("there is no process %d; check --pid", pid)
                              : ebs_error_errno(errno, "cannot read the affinity of %d", pid);
    hwloc_bitmap_or(topology->available, topology->available, affinity);
    for (const char *name; threads && (name = g_dir_read_name(threads));)
        if (hwloc_linux_get_tid_cpubind(topology->hwloc, atoi(name), affinity) == 0)
            hwloc_bitmap_or(topology->available, topology->available, affinity);
    return NULL;
}

/* The kernel keeps every affinity inside its cgroup's cpuset. */
static ebs_error *find_available(ebs_topology *topology, const pid_t *pids, size_t pid_count)
{
    if (!ebs_topology_is_real(topology))
        hwloc_bitmap_copy(topology->available, hwloc_topology_get_allowed_cpuset(topology->hwloc));
    else if (pid_count)
        for (size_t i = 0; i < pid_count; i++)
            EBS_TRY(add_process_affinity(topology, pids[i]));
    else if (hwloc_linux_get_tid_cpubind(topology->hwloc, 0, topology->available) != 0)
        return ebs_error_errno(errno, "cannot read the affinity of ebs");
    hwloc_bitmap_and(topology->available, topology->available, ebs_topology_online(topology));
    if (hwloc_bitmap_iszero(topology->available))
        return ebs_error_failed("hwloc lists none of the CPUs that may be used; "
                                "unset the HWLOC_ variables in the environment");
    return NULL;
}

ebs_error *ebs_topology_load(const pid_t *pids, size_t pid_count, ebs_topology **topology)
{
    g_autoptr(ebs_topology) loaded = g_new0(ebs_topology, 1);
    loaded->available = hwloc_bitmap_alloc();
    if (init_without_plugins(&loaded->hwloc) != 0 || discover(loaded->hwloc) != 0)
        return ebs_error_errno(errno, "cannot read the machine's topology from /sys");
    EBS_TRY(find_available(loaded, pids, pid_count));
    *topology = g_steal_pointer(&loaded);
    return NULL;
}

void ebs_topology_free(ebs_topology *topology)
{
    if (!topology)
        return;
    if (topology->hwloc)
        hwloc_topology_destroy(topology->hwloc);
    hwloc_bitmap_free(topology->available);
    g_free(topology);
}

const ebs_cpuset *ebs_topology_present(const ebs_topology *topology)
{
    return hwloc_topology_get_complete_cpuset(topology->hwloc);
}

const ebs_cpuset *ebs_topology_online(const ebs_topology *topology)
{
    return hwloc_topology_get_topology_cpuset(topology->hwloc);
}

const ebs_cpuset *ebs_topology_available(const ebs_topology *topology)
{
    return topology->available;
}

bool ebs_topology_is_real(const ebs_topology *topology)
{
    return hwloc_topology_is_thissystem(topology->hwloc);
}

/* Where hwloc tells no kinds apart, all CPUs are of kind 0. */
unsigned ebs_topology_count(const ebs_topology *topology, ebs_cpu_level level)
{
    if (level == EBS_CPU_KIND)
        return MAX(hwloc_cpukinds_get_nr(topology->hwloc, 0), 1);
    return MAX(hwloc_get_nbobjs_by_type(topology->hwloc, object_types[level]), 0);
}

ebs_cpuset *ebs_topology_cpus(const ebs_topology *topology, ebs_cpu_level level, unsigned index)
{
    ebs_cpuset *cpus = hwloc_bitmap_dup(ebs_topology_online(topology));
    if (level == EBS_CPU_KIND)
        hwloc_cpukinds_get_info(topology->hwloc, index, cpus, NULL, NULL, NULL, 0);
    else
        hwloc_bitmap_copy(
            cpus, hwloc_get_obj_by_type(topology->hwloc, object_types[level], index)->cpuset);
    return cpus;
}
