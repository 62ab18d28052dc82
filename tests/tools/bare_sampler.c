/* bare_sampler COMMAND...: runs it with the clock sampled at 1 kHz, with registers and a copy of
 * the stack, into a ring that nobody reads. No profiler of this kind can take less from a program.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "binary/unwind/unwind.h"

#define RING_BYTES (8 * EBS_MIB)

static bool sample(pid_t pid)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = EBS_MS,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = ebs_unwind_register_mask(),
        .sample_stack_user = 32 * EBS_KIB,
        .watermark = 1,
        .wakeup_watermark = RING_BYTES,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
    /* The kernel overwrites a ring that is mapped read-only. */
    return fd >= 0 && mmap(NULL, (size_t)getpagesize() + RING_BYTES, PROT_READ, MAP_SHARED, fd,
                           0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
    int ready[2];
    if (argc < 2 || pipe(ready) != 0)
        return 2;
    pid_t child = fork();
    if (child == 0) {
        char word;
        close(ready[1]);
        if (read(ready[0], &word, 1) == 1)
            execvp(argv[1], argv + 1);
        _exit(127);
    }
    int status;
    if (child < 0 || !sample(child) || write(ready[1], "", 1) != 1 || wait(&status) < 0) {
        perror("bare_sampler");
        return 1;
    }
    return status != 0;
}
