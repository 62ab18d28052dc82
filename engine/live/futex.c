#include "engine/live/futex.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    LOCK_PI2 = 13, /* from Linux 5.14 */
    CONTENDED = 2, /* the value of an ordinary glibc mutex that has waiters */
    LOWEST_ADDRESS = 0x10000,
};

/* The arguments of futex(). */
enum {
    ADDRESS,
    OPERATION,
    VALUE,
    TIMEOUT,
    BITSET = 5
};

static uint32_t command_of(const ebs_syscall *call)
{
    return (uint32_t)call->arguments[OPERATION] & (uint32_t)FUTEX_CMD_MASK;
}

static bool inherits_priority(const ebs_syscall *call)
{
    return command_of(call) == FUTEX_LOCK_PI || command_of(call) == LOCK_PI2;
}

uint64_t ebs_futex_of_syscall(const ebs_syscall *call)
{
    uint32_t command = command_of(call);
    bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                 command == FUTEX_WAIT_REQUEUE_PI || inherits_priority(call);
    return call->number == SYS_futex && waits ? call->arguments[ADDRESS] : 0;
}

static inline uint64_t sampled(const ebs_decoded_sample *sample, int number)
{
    uint64_t bit = UINT64_C(1) << number;
    return sample->register_mask & bit
               ? sample->registers[__builtin_popcountll(sample->register_mask & (bit - 1))]
               : 0;
}

#if defined(__x86_64__)
/* The kernel has put -ENOSYS in place of the call's number, so only its arguments can tell. The
 * flag for a private futex is rare in other calls. A shared one needs a second sign, since
 * nanosleep(&time, NULL) and poll(fds, 9, -1) look much the same. */
static bool looks_like_futex(const ebs_syscall *call)
{
    const uint64_t *arguments = call->arguments;
    uint32_t value = (uint32_t)arguments[VALUE];
    if (arguments[ADDRESS] < LOWEST_ADDRESS || arguments[ADDRESS] % sizeof(uint32_t))
        return false;
    if (arguments[OPERATION] & FUTEX_PRIVATE_FLAG)
        return true;
    if (command_of(call) == FUTEX_WAIT_BITSET)
        return (uint32_t)arguments[BITSET] == FUTEX_BITSET_MATCH_ANY;
    return !arguments[TIMEOUT] &&
           (inherits_priority(call) || value == CONTENDED || value & FUTEX_WAITERS);
}

static ebs_syscall syscall_of(const ebs_decoded_sample *sample)
{
    static const int order[] = {PERF_REG_X86_DI,  PERF_REG_X86_SI, PERF_REG_X86_DX,
                                PERF_REG_X86_R10, PERF_REG_X86_R8, PERF_REG_X86_R9};
    ebs_syscall call = {.number = -1};
    for (size_t i = 0; i < EBS_SYSCALL_ARGUMENTS; i++)
        call.arguments[i] = sampled(sample, order[i]);
    if (sampled(sample, PERF_REG_X86_AX) == (uint64_t)-ENOSYS && looks_like_futex(&call))
        call.number = SYS_futex;
    return call;
}
#elif defined(__aarch64__)
static ebs_syscall syscall_of(const ebs_decoded_sample *sample)
{
    ebs_syscall call = {.number = (long)sampled(sample, PERF_REG_ARM64_X8)};
    for (int i = 0; i < EBS_SYSCALL_ARGUMENTS; i++)
        call.arguments[i] = sampled(sample, PERF_REG_ARM64_X0 + i);
    return call;
}
#else
static ebs_syscall syscall_of(const ebs_decoded_sample *sample __attribute__((unused)))
{
    return (ebs_syscall){.number = -1};
}
#endif

uint64_t ebs_futex_of_sample(const ebs_decoded_sample *sample)
{
    if (!sample->registers || sample->is_32_bit)
        return 0;
    ebs_syscall call = syscall_of(sample);
    return ebs_futex_of_syscall(&call);
}

pid_t ebs_futex_owner(pid_t tid, const ebs_syscall *call)
{
    struct {
        uint32_t lock;
        uint32_t count;
        int32_t owner;
    } mutex;
    uint32_t expected = (uint32_t)call->arguments[VALUE];
    struct iovec here = {&mutex, sizeof mutex},
                 there = {(void *)(uintptr_t)ebs_futex_of_syscall(call), sizeof mutex};
    if (!there.iov_base || process_vm_readv(tid, &here, 1, &there, 1, 0) != sizeof mutex)
        return 0;
    /* A robust mutex, or one that inherits priority, has its owner in the futex itself too. */
    if (inherits_priority(call) || expected & FUTEX_WAITERS)
        return (pid_t)(mutex.lock & FUTEX_TID_MASK) == mutex.owner ? mutex.owner : 0;
    return expected == CONTENDED && mutex.lock == CONTENDED ? mutex.owner : 0;
}
