/* Which futex a thread waits on, and which thread holds it. */
#pragma once

#include <sys/types.h>

#include "pmu/decode.h"

enum {
    EBS_SYSCALL_ARGUMENTS = 6
};

typedef struct {
    long number;
    uint64_t arguments[EBS_SYSCALL_ARGUMENTS];
} ebs_syscall;

/* These give the futex's address, or 0 if the thread is in no such wait. A sample must be of the
 * moment at which its thread leaves the CPU. */
uint64_t ebs_futex_of_syscall(const ebs_syscall *call);
uint64_t ebs_futex_of_sample(const ebs_decoded_sample *sample);

/* If thread `tid` waits for a glibc mutex in this call: the owner's TID, in the thread's own PID
 * namespace. Otherwise 0, or a number that is no thread of its process. */
pid_t ebs_futex_owner(pid_t tid, const ebs_syscall *call);
