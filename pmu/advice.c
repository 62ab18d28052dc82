#include "pmu/advice.h"

#include <errno.h>
#include <glib.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/units.h"
#include "pmu/counter.h"
#include "pmu/limits.h"
#include "pmu/sysfs.h"

/* The highest kernel.perf_event_paranoid at which an ordinary user may do each thing. */
enum {
    PARANOIA_FOR_RAW_TRACEPOINTS = -1,
    PARANOIA_FOR_CPUS = 0,
    PARANOIA_FOR_KERNEL = 1,
    PARANOIA_FOR_ANYTHING = 2,
};

char *ebs_advice_for_filter(void)
{
    if (ebs_limit_paranoia() > PARANOIA_FOR_ANYTHING)
        return g_strdup_printf(
            "a seccomp filter blocks perf_event_open, as containers do by default, and the host's "
            "kernel.perf_event_paranoid is %d; start the container with `--cap-add SYS_ADMIN`",
            ebs_limit_paranoia());
    return g_strdup("a seccomp filter blocks perf_event_open, as containers do by default; start "
                    "the container with `--cap-add PERFMON` or `--security-opt "
                    "seccomp=unconfined`, or allow the call in its profile");
}

static const char *way_to_privilege(void)
{
    if (geteuid() != 0)
        return "run ebs as root";
    return ebs_limit_paranoia() > PARANOIA_FOR_ANYTHING
               ? "give this container CAP_SYS_ADMIN (`--cap-add SYS_ADMIN`); CAP_PERFMON is not "
                 "enough at this level"
               : "give this container CAP_PERFMON (`--cap-add PERFMON`)";
}

static char *for_paranoia(int needed, const char *what)
{
    if (ebs_limit_filtered())
        return ebs_advice_for_filter();
    int level = ebs_limit_paranoia();
    if (level > needed && !ebs_limit_privileged())
        return g_strdup_printf("kernel.perf_event_paranoid is %d, which forbids %s; run `sudo "
                               "sysctl kernel.perf_event_paranoid=%d`, or %s",
                               level, what, needed, way_to_privilege());
    return g_strdup_printf("a security module (SELinux, AppArmor or lockdown) forbids %s; look "
                           "for its denial in `dmesg`",
                           what);
}

char *ebs_advice_for_kernel_samples(void)
{
    return for_paranoia(PARANOIA_FOR_KERNEL, "sampling kernel code");
}

char *ebs_advice_for_cpu_wide_events(void)
{
    return for_paranoia(PARANOIA_FOR_CPUS, "watching whole CPUs");
}

char *ebs_advice_for_tracepoints(void)
{
    if (ebs_limit_privileged() && geteuid() == 0)
        return g_strdup("tracefs cannot be read or mounted here; mount it with `mount -t tracefs "
                        "nodev /sys/kernel/tracing`, or pass that folder to the container");
    struct statfs place;
    bool mounted = statfs("/sys/kernel/tracing", &place) == 0 && place.f_type == TRACEFS_MAGIC;
    return g_strdup_printf(
        "only root may read tracefs; %s, or run `sudo mount %sgid=$(id -g),mode=750 "
        "nodev /sys/kernel/tracing` and `sudo sysctl kernel.perf_event_paranoid=%d`",
        geteuid() == 0 ? "give this container CAP_SYS_ADMIN" : "run ebs as root",
        mounted ? "-o remount," : "-t tracefs -o ", PARANOIA_FOR_RAW_TRACEPOINTS);
}

char *ebs_advice_for_wakers(void)
{
    return ebs_advice_for_tracepoints();
}

char *ebs_advice_for_kernel_symbols(void)
{
    int64_t restriction = ebs_sysctl("kptr_restrict", 0);
    if (restriction >= 2 && geteuid() == 0)
        return g_strdup("kernel.kptr_restrict is 2, which hides kernel addresses from root too; "
                        "run `sudo sysctl kernel.kptr_restrict=1`");
    const char *privilege = geteuid() == 0     ? ", or give this container CAP_SYSLOG"
                            : restriction >= 2 ? ""
                                               : ", or run ebs as root";
    bool paranoid = ebs_limit_paranoia() > PARANOIA_FOR_KERNEL;
    if (restriction > 0)
        return g_strdup_printf("kernel.kptr_restrict is %d, which hides kernel addresses; run "
                               "`sudo sysctl kernel.kptr_restrict=0%s`%s",
                               (int)restriction, paranoid ? " kernel.perf_event_paranoid=1" : "",
                               privilege);
    if (paranoid)
        return g_strdup_printf("kernel.perf_event_paranoid is %d, which hides kernel addresses; "
                               "run `sudo sysctl kernel.perf_event_paranoid=1`%s",
                               ebs_limit_paranoia(), privilege);
    return g_strdup("/proc/kallsyms cannot be read; make it visible in this container");
}

char *ebs_advice_for_locked_memory(void)
{
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    int64_t per_cpu = ebs_sysctl("perf_event_mlock_kb", 516);
    return g_strdup_printf("locked memory is limited to %ju KiB (ulimit -l) plus %jd KiB a CPU "
                           "(kernel.perf_event_mlock_kb), which this user's profilers share; run "
                           "`ulimit -l unlimited` or `sudo sysctl kernel.perf_event_mlock_kb=%jd`",
                           (uintmax_t)(locked.rlim_cur / EBS_KIB), (intmax_t)per_cpu,
                           (intmax_t)MAX(8192, 2 * per_cpu));
}

char *ebs_advice_for_open_files(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    return g_strdup_printf("open files are limited to %ju (ulimit -Hn), and each event takes one "
                           "for each CPU and attached thread; raise the limit with `sudo prlimit "
                           "--pid $$ --nofile=%ju`, or choose fewer CPUs or events",
                           (uintmax_t)files.rlim_max, (uintmax_t)MAX(65536, 2 * files.rlim_max));
}

char *ebs_advice_for_multiplexing(void)
{
    if (ebs_limit_watchdog_holds_counter())
        return g_strdup("the NMI watchdog holds one of the counters; free it with `sudo sysctl "
                        "kernel.nmi_watchdog=0`, or sample fewer events in one run");
    return g_strdup("there are more events than free counters; sample fewer events in one run");
}

char *ebs_advice_for_sample_rate(void)
{
    return g_strdup_printf("kernel.perf_event_max_sample_rate is %ju, and the kernel throttles "
                           "above it; lower --rate, or run `sudo sysctl "
                           "kernel.perf_event_max_sample_rate=100000`",
                           (uintmax_t)ebs_limit_sample_rate());
}

char *ebs_advice_for_missing_pmu(void)
{
    return g_strdup("this machine has no hardware PMU, as is usual in a virtual machine; turn on "
                    "its virtual PMU (QEMU: `-cpu host,pmu=on`) or use bare metal, or sample a "
                    "software event such as cpu-clock");
}

static char *for_refusal(const struct perf_event_attr *attr, pid_t tid)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    if (ebs_counter_probe(&dummy, 0, -1))
        return for_paranoia(PARANOIA_FOR_ANYTHING, "all sampling");
    if (tid == -1 && ebs_counter_probe(&dummy, -1, MAX(sched_getcpu(), 0)))
        return ebs_advice_for_cpu_wide_events();
    if (tid > 0 && ebs_counter_probe(&dummy, tid, -1))
        return g_strdup_printf("thread %d belongs to another user or runs a privileged program; "
                               "run ebs as its owner, or %s",
                               tid, way_to_privilege());
    dummy.exclude_kernel = 0;
    if (!attr->exclude_kernel && ebs_counter_probe(&dummy, 0, -1))
        return ebs_advice_for_kernel_samples();
    return for_paranoia(PARANOIA_FOR_RAW_TRACEPOINTS, "this event");
}

static bool can_only_count(const struct perf_event_attr *attr, pid_t tid)
{
    struct perf_event_attr counting = {.type = attr->type,
                                       .config = attr->config,
                                       .exclude_kernel = attr->exclude_kernel,
                                       .exclude_hv = attr->exclude_hv};
    int cpu = MAX(sched_getcpu(), 0);
    return attr->sample_period &&
           (!ebs_counter_probe(&counting, tid, cpu) || !ebs_counter_probe(&counting, -1, cpu));
}

static char *for_unsupported(const struct perf_event_attr *attr, pid_t tid, int errnum)
{
    bool on_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
                   attr->type == PERF_TYPE_RAW;
    if (on_core && ebs_core_pmus()->len == 0)
        return ebs_advice_for_missing_pmu();
    if (attr->freq && attr->sample_freq > ebs_limit_sample_rate())
        return ebs_advice_for_sample_rate();
    struct perf_event_attr sampling = {.type = attr->type,
                                       .config = attr->config,
                                       .sample_period = attr->sample_period ? 1 << 20 : 0,
                                       .exclude_kernel = !ebs_limit_privileged()};
    if (!ebs_counter_probe(&sampling, tid, MAX(sched_getcpu(), 0)))
        return g_strdup_printf("the kernel has this event but refuses its settings (%s); try it "
                               "without modifiers, or with another sample-after value",
                               g_strerror(errnum));
    if (can_only_count(attr, tid))
        return g_strdup(
            "its PMU counts but cannot interrupt, so it gives no samples; `ebs events --usable` "
            "lists those that do");
    if (attr->type >= PERF_TYPE_MAX && errnum != ENOENT)
        return g_strdup(
            "its PMU refuses to sample it; `ebs events --usable` lists those that work");
    return g_strdup_printf("this %s does not have it; `ebs events --usable` lists those that work",
                           attr->type == PERF_TYPE_SOFTWARE ? "kernel" : "CPU");
}

char *ebs_advice_for_open(const struct perf_event_attr *attr, pid_t tid, int errnum)
{
    switch (errnum) {
    case EACCES:
    case EPERM:
        return for_refusal(attr, tid);
    case ENOSYS:
        if (ebs_limit_filtered())
            return ebs_advice_for_filter();
        return g_strdup("this kernel has no perf events, as in gVisor and WSL 1; use a kernel "
                        "built with CONFIG_PERF_EVENTS");
    case EMFILE:
        return ebs_advice_for_open_files();
    case ENFILE:
        return g_strdup("the machine's table of open files is full; raise fs.file-max");
    case ESRCH:
        return g_strdup_printf("there is no thread %d; it may have ended", tid);
    case EBUSY:
        return g_strdup("another profiler has the PMU to itself; end it and try again");
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EINVAL:
    case EOPNOTSUPP:
        return for_unsupported(attr, tid, errnum);
    default:
        return g_strdup_printf("perf_event_open failed (%s); `ebs doctor` may tell why",
                               g_strerror(errnum));
    }
}
