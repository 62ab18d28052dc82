#include "engine/run/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"

#define NAME "signal-witness"
#define PATIENCE_NS (30 * EBS_MS)
enum {
    ANSWER_MS = 1000
};

/* Ends when ebs closes the socket or dies. */
static void G_GNUC_NORETURN stand_by(int socket)
{
    /* `kill $(pidof ebs)` goes by argv[0]; if it reached the witness, nothing would be passed on.
     */
    strncpy(program_invocation_name, NAME, strlen(program_invocation_name));
    prctl(PR_SET_NAME, NAME);
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        int answer[] = {number, sigtimedwait(&asked, NULL,
                                             &(struct timespec){.tv_nsec = PATIENCE_NS}) == number};
        send(socket, answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

ebs_witness ebs_witness_start(const GArray *unwanted)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (ebs_witness){.socket = -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        EBS_EACH(int, fd, unwanted)
            close(*fd);
        stand_by(ends[1]);
    }
    close(ends[1]);
    return (ebs_witness){MAX(pid, 0), ends[0]};
}

void ebs_witness_stop(ebs_witness *witness)
{
    if (witness->pid) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    witness->pid = 0;
    ebs_close(&witness->socket);
}

bool ebs_witness_saw(const ebs_witness *witness, int number)
{
    if (!witness->pid ||
        send(witness->socket, &number, sizeof number, MSG_NOSIGNAL) != sizeof number)
        return false;
    struct pollfd answered = {witness->socket, POLLIN, 0};
    int answer[2];
    while (poll(&answered, 1, ANSWER_MS) == 1 &&
           read(witness->socket, answer, sizeof answer) == sizeof answer)
        if (answer[0] == number)
            return answer[1];
    return false;
}
