"""Shells and pipelines see what they would see of the application alone."""

import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import TIMEOUT_S, finish, wait_until

COMMANDS = ["run", "stat"]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def is_pending(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().partition("ShdPnd:")[2].split()[0]
    return int(mask, 16) >> (number - 1) & 1


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["TERM", "SEGV", "KILL"])
def test_ebs_dies_of_the_applications_signal(ebs, command, name):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    number = signal.Signals["SIG" + name]
    words = (command, "-o", "a.ebs", "--", "sh", "-c", f"ulimit -c 0; kill -{name} $$")
    run = ebs.start(*words, preexec_fn=allow_cores)
    died = os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
    assert (died.si_code, died.si_status) == (os.CLD_KILLED, number)
    finish(run, None)
    assert ebs.info("a.ebs")["complete"]
    assert ebs(*words, prefix=("sh", "-c", '"$@"; echo $?', "sh")).stdout == f"{128 + number}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_ends_a_shells_loop(ebs, command):
    loop = (
        f"for i in 1 2 3; do {ebs.path} {command} -- perl -e '$|=1; print qq(up\\n); sleep 5'; done"
    )
    shell = ebs.spawn(
        *("bash", "-c", loop),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    shell.stdout.readline()
    os.killpg(shell.pid, signal.SIGINT)
    assert finish(shell, -signal.SIGINT).stdout == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_a_pipe_ends_when_the_application_closes_it(ebs, command):
    os.mkfifo(ebs.folder / "go")
    reader, writer = os.pipe()
    script = f"exec <&- >&- {writer}>&-; read x <go"
    run = ebs.start(command, "--", "bash", "-c", script, stdin=subprocess.PIPE, pass_fds=[writer])
    os.close(writer)
    for end in (run.stdout.fileno(), reader, run.stdin.fileno()):
        other_end = select.poll()
        other_end.register(end, 0)
        assert other_end.poll(TIMEOUT_S * 250), "ebs holds the pipe open"
    os.close(reader)
    assert run.poll() is None
    (ebs.folder / "go").write_text("\n")
    finish(run)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_stopping_and_continuing_reach_the_application(ebs, command, send):
    words = (command, "--", "sh", "-c", "echo $$; read x; true")
    run = ebs.start(*words, stdin=subprocess.PIPE, process_group=0)
    application = int(run.stdout.readline())
    for _ in range(2):
        send(run.pid, signal.SIGTSTP)
        wait_until(lambda: state(run.pid) == "T")
        assert state(application) == "T"
        send(run.pid, signal.SIGCONT)
        wait_until(lambda: "T" not in (state(run.pid), state(application)))
    finish(run)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_later_of_a_stop_and_a_continue_holds(ebs, command):
    """The witness is held up, so that both have come before it can tell ebs of the first."""
    words = (command, "--", "sh", "-c", "echo $$; read x; true")
    run = ebs.start(*words, stdin=subprocess.PIPE, process_group=0)
    application = int(run.stdout.readline())
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    (witness,) = {int(child) for child in children} - {application}
    os.kill(witness, signal.SIGSTOP)
    wait_until(lambda: state(witness) == "T")
    os.killpg(run.pid, signal.SIGTSTP)
    wait_until(lambda: not is_pending(run.pid, signal.SIGTSTP))
    os.killpg(run.pid, signal.SIGCONT)
    wait_until(lambda: not is_pending(run.pid, signal.SIGCONT))
    finish(run, timeout=20)


def test_ebs_runs_on_if_the_application_does_not_stop(ebs):
    script = (
        "import signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP]); "
        "print(flush=True); signal.sigwait([signal.SIGTSTP])"
    )
    run = ebs.start("run", "--", sys.executable, "-c", script, process_group=0)
    run.stdout.readline()
    os.kill(run.pid, signal.SIGTSTP)
    finish(run, timeout=20)
