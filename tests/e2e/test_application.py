"""A launched application runs as it would without ebs."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CPUS, TIMEOUT_S, finish, wait_until

# Real-time signals queue, so each one sent is seen.
COUNT_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN + 1, signal.SIGRTMIN + 2])
print("up", flush=True)
count = 0
while signal.sigwait([signal.SIGRTMIN + 1, signal.SIGRTMIN + 2]) == signal.SIGRTMIN + 1:
    count += 1
print(count)
"""


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("exit 130", 130)])
def test_its_exit_status_is_kept(ebs, script, status):
    ebs("run", "--", "sh", "-c", f"ulimit -c 0; {script}", status=status)
    assert ebs.info()["stop_reason"] == "application-exit"


def test_its_streams_are_its_own(ebs):
    run = ebs.start("run", "--", "sh", "-c", "cat; echo mine >&2", stdin=subprocess.PIPE)
    run.stdin.write("through\n")
    done = finish(run)
    assert done.stdout == "through\n" and done.stderr.startswith("mine\n")


@pytest.mark.parametrize(
    "command",
    [
        ("grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed|Umask|NoNewPrivs)", "/proc/self/status"),
        ("cat", "/proc/self/limits"),
        ("ls", "/proc/self/fd"),
        ("env",),
        ("nice",),
    ],
)
def test_it_inherits_what_ebs_was_given(any_ebs, command):
    def unusual_start():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    prefix = ("prlimit", "--nofile=200:", "taskset", "-c", CPUS[-1])
    alone = finish(any_ebs.spawn(*prefix, *command, preexec_fn=unusual_start))
    under = any_ebs("run", "--", *command, prefix=prefix, preexec_fn=unusual_start)
    assert under.stdout == alone.stdout


def test_the_activity_sets_its_directory_arguments_and_environment(ebs, folder):
    (folder / "activities/work").mkdir(parents=True)
    (folder / "activities/a.xml").write_text(
        """<activity><application command="sh" directory="work">
        <arg>-c</arg><arg>echo "$GREETING $1" "$(pwd -P)"</arg><arg>sh</arg><arg>a b; c</arg>
        <env name="GREETING" value="hello"/>
        </application></activity>"""
    )
    printed = ebs("run", "--config", "activities/a.xml").stdout
    assert printed == f"hello a b; c {folder.resolve()}/activities/work\n"


@pytest.mark.parametrize("whole_group", [False, True])
def test_it_gets_each_signal_once(ebs, whole_group):
    run = ebs.start("run", "--", sys.executable, "-c", COUNT_SIGNALS, start_new_session=True)
    run.stdout.readline()
    for _ in range(3):
        (os.killpg if whole_group else os.kill)(run.pid, signal.SIGRTMIN + 1)
    os.kill(run.pid, signal.SIGRTMIN + 2)
    assert finish(run).stdout == "3\n"


def test_a_signal_for_every_process_called_ebs_is_passed_on(ebs):
    """As from `kill $(pidof ebs)`, which goes by the first word of the command line."""
    run = ebs.start("run", "--", sys.executable, "-c", COUNT_SIGNALS)
    run.stdout.readline()

    def children(file):
        listed = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()
        return {int(pid): Path(f"/proc/{pid}/{file}").read_text() for pid in listed.split()}

    wait_until(lambda: "signal-witness\n" in children("comm").values())
    namesakes = [pid for pid, line in children("cmdline").items() if line.startswith(ebs.path)]
    for pid in (*namesakes, run.pid):
        os.kill(pid, signal.SIGRTMIN + 1)
    os.kill(run.pid, signal.SIGRTMIN + 2)
    assert finish(run).stdout == "1\n"


@pytest.mark.parametrize("closing", ["<&- >&- 2>&-", ">&- 2>&-", "2>&-"])
def test_closed_streams_stay_closed_and_out_of_the_result(any_ebs, closing):
    prefix = ("sh", "-c", f'exec "$@" {closing}', "sh")
    any_ebs("run", "--", "sh", "-c", "test ! -e /proc/$$/fd/2", prefix=prefix)
    assert b"next: ebs" not in (any_ebs.folder / "r000.ebs").read_bytes()
    assert any_ebs.info()["complete"]


def test_sigterm_finishes_the_result_and_leaves_it_its_time(ebs):
    script = "trap 'read x; echo saved; exit 9' TERM; echo up; while :; do sleep 0.02; done"
    run = ebs.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.stdout.readline()
    run.terminate()
    while "waiting for process" not in (line := run.stderr.readline()):
        assert line
    assert ebs.info()["complete"] and ebs.info()["stop_reason"] == "interrupted"
    assert finish(run, 9).stdout == "saved\n"


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("./plain", 126)])
def test_a_command_that_cannot_run_spares_the_earlier_result(ebs, folder, command, status):
    (folder / "plain").write_text("")
    (folder / "out.ebs").write_text("earlier")
    assert command in ebs("run", "-o", "out.ebs", "--", command, status=status).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["out.ebs", "plain"]
    assert (folder / "out.ebs").read_text() == "earlier"


def test_on_a_terminal_it_is_in_the_foreground_and_progress_shows(ebs, folder):
    script = "test -t 0 && echo ask && read answer </dev/tty && echo got $answer && exec sleep 60"
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(folder)
        signal.alarm(TIMEOUT_S)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(ebs.path, [ebs.path, "run", "--", "sh", "-c", script])
    screen = b""
    for awaited, typed in [
        (b"ask", b"yes\n"),
        (b"got yes", b""),
        (b" samples, ", b"\x03"),
        (b"next:", b""),
    ]:
        while awaited not in screen:
            screen += os.read(terminal, 4096)
        os.write(terminal, typed)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)
    assert ebs.info()["stop_reason"] == "interrupted"
