/* checkpoint LOG GRACE_CPU_SECONDS: a batch job that saves its state when told to. It appends a
 * line to LOG when it is ready and for each signal. After SIGTERM it works on for the grace time.
 */
#include <signal.h>
#include <string.h>

#include "workload.h"

static DISTINCT void compute(void)
{
    BURN(0.1);
}

static DISTINCT void save_state(double seconds)
{
    BURN(seconds);
}

int main(int argc, char **argv)
{
    FILE *log = argc > 1 ? fopen(argv[1], "a") : NULL;
    if (!log)
        return 2;
    setlinebuf(log);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    compute();
    fprintf(log, "ready\n");
    for (int received = 0; received != SIGTERM;) {
        sigwait(&signals, &received);
        fprintf(log, "%s\n", sigabbrev_np(received));
    }
    save_state(number_argument(argc, argv, 2, 0));
    fprintf(log, "saved\n");
    return fclose(log);
}
