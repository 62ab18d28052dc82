/* without_perf eperm|enosys|kill|allow COMMAND...: runs the command under a seccomp filter that
 * gives perf_event_open that answer, as container runtimes and systemd do. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned answer(const char *name)
{
    if (strcmp(name, "allow") == 0)
        return SECCOMP_RET_ALLOW;
    if (strcmp(name, "kill") == 0)
        return SECCOMP_RET_KILL_PROCESS;
    return SECCOMP_RET_ERRNO | (strcmp(name, "enosys") == 0 ? ENOSYS : EPERM);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer(argv[1])),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
