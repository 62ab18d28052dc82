/* reuse_tid TID: two processes get that TID, one after the other. "first" is our child and "second"
 * our grandchild. Choosing a TID takes Linux 5.5 and a PID namespace of one's own; exits 77 if the
 * kernel will not. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "thread_truth.h"

enum {
    CANNOT = 77
};

static DISTINCT void first_life(void)
{
    prctl(PR_SET_NAME, "first");
    BURN(0.05);
}

static DISTINCT void second_life(void)
{
    prctl(PR_SET_NAME, "second");
    BURN(0.1);
}

static int live(pid_t tid, void (*life)(void))
{
    struct clone_args how = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&tid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &how, sizeof how);
    if (child == 0) {
        life();
        _exit(0);
    }
    return child > 0 && wait(NULL) == tid ? 0 : CANNOT;
}

int main(int argc, char **argv)
{
    pid_t tid = (pid_t)number_argument(argc, argv, 1, 701);
    if (live(tid, first_life) != 0)
        return CANNOT;
    pid_t middle = fork();
    if (middle == 0)
        _exit(live(tid, second_life));
    int status;
    wait(&status);
    printf("{\"first_parent\": %d, \"second_parent\": %d}\n", getpid(), middle);
    return WEXITSTATUS(status);
}
