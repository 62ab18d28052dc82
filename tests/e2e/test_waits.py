"""`ebs waits`, `report --by waker`, and the stacks, reasons and order of `ebs switches`."""

import fcntl
import json
import os
import pty
import struct
import termios

import pytest
from harness import finish, needs_root
from scripted import MS, Script, columns
from test_wait_recording import YAMA, start_deadlock

MUTEX = "libc.so.6!pthread_mutex_lock [kernel]!futex_wait [kernel]!schedule"
CONDITION = "libc.so.6!pthread_cond_wait [kernel]!futex_wait [kernel]!schedule"
EPOLL = "libc.so.6!epoll_wait [kernel]!do_epoll_wait [kernel]!schedule"


def waiting(ebs, *threads, end=100):
    """Each thread is a list of waits, as (start, end, stack), between which it runs."""
    script = Script(end=end * MS, switch_stacks=True, threads=["t"] * len(threads))
    for thread, waits in enumerate(threads):
        script.switch(0, "in", thread=thread)
        for start, stop, stack in waits:
            script.switch(start, "blocked", stack, thread=thread).switch(stop, "in", thread=thread)
    script.json["transitions"].sort(key=lambda transition: transition["time"])
    return script.write(ebs)


@pytest.mark.parametrize(
    "below, kind",
    [
        (MUTEX, "lock"),
        ("libc.so.6!sem_wait", "lock"),
        (CONDITION, "other"),
        ("libc.so.6!pthread_join [kernel]!futex_wait", "child"),
        ("libc.so.6!waitpid [kernel]!do_wait", "child"),
        ("libc.so.6!read [kernel]!pipe_read", "pipe"),
        ("libc.so.6!read [kernel]!sock_read_iter [kernel]!tcp_recvmsg", "socket"),
        ("libc.so.6!fsync [kernel]!ext4_sync_file [kernel]!mutex_lock", "io"),
        ("usleep __nanosleep [kernel]!do_nanosleep", "sleep"),
        ("std::sync::Mutex<T>::lock libc.so.6!syscall [kernel]!futex_wait", "lock"),
        ("0x10 0x20 " + EPOLL, "other"),
    ],
)
def test_a_row_is_the_programs_own_function_and_a_kind(ebs, below, kind):
    waiting(ebs, [(10, 20, f"main step {below}"), (30, 60, f"main step {below}")])
    names = ("function", "module", "kind", "count", "total_s", "longest_s", "callers")
    assert columns(ebs.json("waits"), *names) == [("step", "app", kind, 2, 0.04, 0.03, "main")]


def test_a_wrapper_with_several_callers_is_passed_over(ebs):
    stacks = ("main take_row_lock wait_latch", "main read_client wait_latch", "main wait_once")
    waiting(ebs, [(30 * i, 30 * i + 20 - i, f"{stack} {EPOLL}") for i, stack in enumerate(stacks)])
    assert columns(ebs.json("waits"), "function", "kind") == [
        ("take_row_lock", "lock"),
        ("read_client", "socket"),
        ("wait_once", "other"),
    ]
    rows = ebs.json("waits", "--hide", "wait_|lock", "--ignore", "client", "--no-kernel")
    assert columns(rows, "function", "kind", "total_s") == [
        ("main", "lock", 0.02),
        ("main", "other", 0.018),
    ]
    assert "leaves 33.3% of the whole 57.0 ms" in ebs("waits", "--focus", "client").stdout


def test_idle_pool_threads_come_last(ebs):
    pool = [[(1, 80, f"next_job {CONDITION}")]] * 8
    waiting(ebs, [(10, 15, f"main update {MUTEX}")], [(1, 99, f"tick {EPOLL}")], *pool)
    assert columns(ebs.json("waits"), "function", "idle", "threads") == [
        ("update", False, 1),
        ("next_job", True, 8),
        ("tick", True, 1),
    ]
    assert len(ebs.json("waits", "--by", "thread")) == 10
    assert columns(ebs.json("waits", "--limit", 1, "--from", "12ms"), "total_s") == [(0.003,)]


def test_a_program_that_only_waits_is_not_idle(ebs):
    waiting(ebs, [(1, 99, "main nap libc.so.6!nanosleep")])
    assert columns(ebs.json("waits"), "function", "idle") == [("nap", False)]


def test_without_stacks_the_error_says_how_to_get_them(ebs):
    Script().switch(0, "in").write(ebs)
    assert "--switch-stacks" in ebs("waits", status=1).stderr
    assert "--switch-stacks" in ebs("switches", "--reason", "lock", status=1).stderr
    assert "--no-wakers" in ebs("report", "--by", "waker", status=1).stderr


@needs_root
def test_the_lock_that_is_held_for_long_is_named_with_its_holder(ebs):
    truth = json.loads(ebs("run", "--switch-stacks", "--", ebs.workload("two_locks")).stdout)
    rows = ebs.json("waits")
    slow = next(row for row in rows if row["kind"] == "lock")
    assert columns([slow], "function", "object", "waker_function") == [
        ("need_both", "slow_mutex", "hold_for_long")
    ]
    # On a busy machine, the workload's clock also has the time that it was preempted for.
    preempted_s = sum(r["total_s"] for r in rows if r["kind"] == "preemption")
    assert 0.95 * truth["slow_wait_s"] - preempted_s <= slow["total_s"]
    assert slow["total_s"] <= 1.05 * truth["slow_wait_s"]
    wakers = ebs.json("report", "--by", "waker", "--thread", "waiter", "--focus", "mutex_lock")
    assert columns(wakers, "waker", "waker_name", "event")[0] == (
        "hold_for_long",
        "holder",
        "off-cpu",
    )
    whole = sum(row["self"] for row in ebs.json("report", "--event", "off-cpu", "--by", "thread"))
    assert sum(row["total_s"] for row in rows) == pytest.approx(whole / 1e9, abs=1e-4)


def test_a_deadlock_shows_each_stack_and_lock_and_the_cycle(any_ebs):
    if not any_ebs.privileged and YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("ptrace is not allowed")
    process = start_deadlock(any_ebs)
    try:
        any_ebs("run", "--pid", process.pid, "--duration", "50ms")
    finally:
        finish(process)
    rows = [row for row in any_ebs.json("waits", "--by", "thread") if row["kind"] == "lock"]
    assert sorted(
        (r["name"], r["function"], r["object"], r["holder"].split()[0]) for r in rows
    ) == [
        ("backward", "take_accounts", "accounts_mutex", "forward"),
        ("bystander", "take_accounts", "accounts_mutex", "forward"),
        ("forward", "take_journal", "journal_mutex", "backward"),
    ]
    shown = any_ebs("waits").stdout
    assert "go_forward > take_journal" in shown and "stand_by > take_accounts" in shown
    [cycle] = [line for line in shown.splitlines() if line.startswith("deadlock:")]
    assert cycle.count("waits for") == 2 and "bystander" not in cycle
    assert cycle in any_ebs("waits", "--format", "csv").stderr
    assert "deadlock:" not in any_ebs("waits", "--thread", "forward,bystander").stdout
    assert "take_journal" in any_ebs("report", "--event", "off-cpu").stdout


@pytest.fixture
def switched(ebs):
    nap = "main nap libc.so.6!nanosleep"
    update = f"main a_function_with_a_name_that_is_long_enough_to_be_cut_on_a_terminal {MUTEX}"
    return waiting(ebs, [(10, 15, update), (20, 50, nap), (60, 80, update)])


def test_switches_have_stacks_reasons_and_an_order(ebs, switched):
    def times(*options):
        return [round(row["time_s"] * 1000) for row in ebs.json("switches", *options)]

    assert columns(ebs.json("switches"), "kind", "function", "stack")[1] == (
        "sleep",
        "nap",
        "main;nap;nanosleep",
    )
    assert times("--sort", "length") == [20, 60, 10]
    assert times("--sort", "length", "--reason", "lock", "--limit", 1) == [60]
    assert times("--reason", "synchronization") == times("--reason", "Lock, sleep") == [10, 20, 60]
    assert times("--reason", "preemption") == []
    assert times("--focus", "nap") == [20]
    assert "did you mean lock" in ebs("switches", "--reason", "lok", status=2).stderr
    assert not ebs("switches", "--focus", "nop", status=2).stdout


@pytest.mark.parametrize("width", [80, 120])
def test_switches_fit_the_terminal(ebs, switched, width):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    ebs("switches", stdout=terminal)
    lines = os.read(reader, 65536).decode().splitlines()
    os.close(reader)
    os.close(terminal)
    assert len(lines) == 4 and max(map(len, lines)) <= width
    assert "a_function_with_a" in lines[1] and "30.0 ms" in lines[2]
