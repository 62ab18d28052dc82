#include "pmu/limits.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "pmu/sysfs.h"

#define PERFMON_CAPABILITY 38            /* CAP_PERFMON, from Linux 5.8 */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU /* its inode number, which the kernel fixes */

uint64_t ebs_limit_sample_rate(void)
{
    return (uint64_t)ebs_sysctl("perf_event_max_sample_rate", 100000);
}

size_t ebs_limit_ring_bytes(void)
{
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (locked.rlim_cur > SIZE_MAX / 2 || ebs_limit_capable(CAP_IPC_LOCK) ||
        ebs_limit_paranoia() < 0)
        return SIZE_MAX;
    size_t page = (size_t)getpagesize();
    size_t per_cpu = (size_t)ebs_sysctl("perf_event_mlock_kb", 516) * EBS_KIB / page * page;
    return per_cpu * (size_t)sysconf(_SC_NPROCESSORS_ONLN) + locked.rlim_cur / page * page;
}

int ebs_limit_paranoia(void)
{
    return (int)ebs_sysctl("perf_event_paranoid", 2);
}

bool ebs_limit_capable(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0 ||
        !(sets[capability / 32].effective & 1U << capability % 32))
        return false;
    struct stat namespace;
    return stat("/proc/self/ns/user", &namespace) != 0 || namespace.st_ino == FIRST_USER_NAMESPACE;
}

/* The levels above 2 come from Debian's and Ubuntu's patches, which are older than CAP_PERFMON. */
bool ebs_limit_privileged(void)
{
    return ebs_limit_capable(CAP_SYS_ADMIN) ||
           (ebs_limit_capable(PERFMON_CAPABILITY) && ebs_limit_paranoia() <= 2);
}

/* The kernel answers unknown flags with EINVAL before it looks at any permission, so another
 * answer is the filter's. A child asks, because a filter may kill the caller. */
static bool filter_answers(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL);
        _exit(errno != EINVAL);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    return status != 0;
}

bool ebs_limit_filtered(void)
{
    static int filtered = -1;
    if (filtered < 0)
        filtered = prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER && filter_answers();
    return filtered;
}

bool ebs_limit_watchdog_holds_counter(void)
{
    return ebs_core_pmus()->len > 0 && ebs_sysctl("nmi_watchdog", 0) == 1;
}
