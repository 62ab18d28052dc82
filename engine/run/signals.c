#include "engine/run/signals.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"

ebs_error *ebs_signals_new(ebs_signals **out)
{
    /* Faults keep their usual effect on ebs, and so do the two that a terminal sends to a whole
     * background job. */
    static const int untouched[] = {SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS,
                                    SIGFPE,  SIGILL,  SIGTRAP, SIGSYS};
    sigset_t caught;
    sigfillset(&caught);
    for (size_t i = 0; i < G_N_ELEMENTS(untouched); i++)
        sigdelset(&caught, untouched[i]);

    g_autoptr(ebs_signals) signals = g_new0(ebs_signals, 1);
    signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return ebs_error_errno(errno, "cannot listen for signals");
    sigprocmask(SIG_BLOCK, &caught, &signals->original_mask);
    /* An inherited SIG_IGN would throw the application's exit status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->original_child_action);
    *out = g_steal_pointer(&signals);
    return NULL;
}

void ebs_signals_free(ebs_signals *signals)
{
    if (!signals)
        return;
    ebs_close(&signals->fd);
    g_free(signals);
}

int ebs_signals_next(const ebs_signals *signals)
{
    struct signalfd_siginfo info;
    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        /* What ebs's own failed writes raise is not meant for anyone else. */
        if (info.ssi_pid != (uint32_t)getpid())
            return (int)info.ssi_signo;
    }
    return 0;
}

bool ebs_signal_interrupts(int number)
{
    struct sigaction action;
    if (number == SIGHUP)
        return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM;
}

void ebs_signals_restore(const ebs_signals *signals)
{
    sigaction(SIGCHLD, &signals->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

static void deliver_to_self(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

bool ebs_signal_is_outdated(int number)
{
    sigset_t pending;
    return (number == SIGTSTP || number == SIGCONT) && sigpending(&pending) == 0 &&
           sigismember(&pending, number == SIGTSTP ? SIGCONT : SIGTSTP);
}

void ebs_signals_suspend(void)
{
    /* Raising SIGTSTP would discard a SIGCONT that has come meanwhile. */
    if (!ebs_signal_is_outdated(SIGTSTP))
        deliver_to_self(SIGTSTP);
}

void ebs_signals_die_of(int number)
{
    /* A core dump of ebs would be of no use, and could replace the application's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    deliver_to_self(number);
}
