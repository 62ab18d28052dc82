"""`ebs switches` against the kernel's own counts, and against who really woke whom."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import CPUS, PARANOID, finish, needs_root, wait_until
from machine import needs_tracepoints
from thread_checks import Clock, puppet, record, thread, thread_states, total

NO_SAMPLES = ["--events", "none"]
ONE_CPU = ["taskset", "-c", CPUS[0]]
NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def agrees(count):
    """A thread may switch a few more times between reading its count and ending."""
    return pytest.approx(count, abs=count / 100 + 5)


@pytest.mark.parametrize("prefix", [[], ONE_CPU], ids=["free", "one-cpu"])
def test_counts_agree_with_getrusage(any_ebs, prefix):
    truths = record(any_ebs, workload="ping_pong", arguments=[3000], prefix=prefix)
    assert any_ebs.info()["lost"] == 0
    switches = any_ebs.json("switches")
    assert [row["time_s"] for row in switches] == sorted(row["time_s"] for row in switches)
    counted = any_ebs.shares("--event", "switches", "--by", "thread", key="name", column="self")
    off_ns = any_ebs.shares("--event", "off-cpu", "--by", "thread", key="name", column="self")
    for name in ("ping", "pong"):
        row, truth = thread(any_ebs, name), truths[name]
        assert row["preemptions"] == agrees(truth["involuntary"])
        assert row["switches"] - row["preemptions"] == agrees(truth["voluntary"])
        own = [switch for switch in switches if switch["tid"] == truth["tid"]]
        assert Counter(switch["reason"] for switch in own) == Counter(
            preemption=row["preemptions"],
            synchronization=row["switches"] - row["preemptions"],
            exit=1,
        )
        assert counted[name] == row["switches"]
        off_s = total(row) - row["cpu_s"]
        assert off_ns[name] / 1e9 == pytest.approx(off_s, abs=1e-5)
        assert sum(switch["off_s"] for switch in own[:-1]) <= off_s + 1e-5
        assert all(a["resumed_cpu"] == b["cpu"] for a, b in zip(own, own[1:]))


def test_cpu_time_holds_with_frequent_switches(any_ebs):
    clock = Clock()
    truths = record(any_ebs, workload="ping_pong", arguments=[200, 0.001], prefix=ONE_CPU)
    for name in ("ping", "pong"):
        clock.check(thread(any_ebs, name)["cpu_s"], truths[name]["cpu_s"])


@needs_tracepoints
def test_the_switch_itself_counts_as_cpu_time(ebs):
    """Here switching is a fifth of the work."""
    truths = record(ebs, *NO_SAMPLES, workload="ping_pong", arguments=[10000], prefix=ONE_CPU)
    rows = ebs.json("threads", "--thread", "ping,pong")
    own_s = truths["ping"]["cpu_s"] + truths["pong"]["cpu_s"]
    assert sum(row["cpu_s"] + row["unknown_s"] for row in rows) > 0.93 * own_s


def test_min_off_finds_the_long_wait(any_ebs):
    with puppet(any_ebs, *NO_SAMPLES) as app:
        for order in ["sleep 0.001"] * 20 + ["sleep 0.3", "burn 0.01"]:
            app.tell(order)
        app.do("sleep 0.001")
    everything = any_ebs.json("switches")
    rows = any_ebs.json("switches", "--min-off", "300ms")
    assert rows == [row for row in everything if (row["off_s"] or 0) >= 0.3]
    assert "synchronization" in {row["reason"] for row in rows} and len(everything) > 20


def test_a_wait_that_outlasts_the_recording_has_no_length(ebs):
    ebs("run", *NO_SAMPLES, "--duration", "1s", "--terminate", "--", "sleep", 100)
    last = ebs.json("switches", "--min-off", "1ms")[-1]
    assert last["off_s"] is None and last["resumed_cpu"] is None
    assert last["time_s"] + last["unfinished_s"] == pytest.approx(ebs.info()["sampling_end_s"])


@needs_root
@pytest.mark.parametrize("namespace", [[], NAMESPACE], ids=["here", "pid-namespace"])
@needs_tracepoints
@pytest.mark.alone
def test_each_thread_wakes_and_follows_the_other(ebs, namespace):
    if namespace and finish(ebs.spawn(*namespace, "true"), None).returncode != 0:
        pytest.skip("cannot make a PID namespace")
    mounts = Path("/proc/self/mounts").read_text()
    truths = record(ebs, workload="ping_pong", arguments=[2000], prefix=[*ONE_CPU, *namespace])
    assert Path("/proc/self/mounts").read_text().count("tracefs") == mounts.count("tracefs")
    for name, other in [("ping", "pong"), ("pong", "ping")]:
        rows = ebs.json("switches", "--thread", name)[:-1]
        waits = [row for row in rows if row["reason"] == "synchronization"]
        partner = ("thread", truths[other]["tid"], other)
        woken = Counter((w["woken_by"], w["woken_by_tid"], w["woken_by_name"]) for w in waits)
        assert woken[partner] >= 0.98 * len(waits) - 3
        assert all(0 <= row["runnable_s"] <= row["off_s"] for row in waits if row["woken_by"])
        assert all(row["woken_by"] is None for row in rows if row["reason"] == "preemption")
        following = Counter((row["next_tid"], row["next_name"]) for row in rows)
        assert following.most_common(1)[0][0] == partner[1:] and not following[None, None]
    assert sum(row["runnable_s"] for row in ebs.json("threads")) > 0


@needs_tracepoints
def test_a_timer_is_an_interrupt_and_not_the_thread_that_was_running(ebs):
    with puppet(ebs, *NO_SAMPLES) as app:
        orders = [f"pin {CPUS[0]}", "spin 30"] + ["sleep 0.002"] * 50
        app.tell("\n".join(orders))
    rows = ebs.json("switches", "--thread", "obey")
    woken = Counter((row["woken_by"], row["woken_by_tid"]) for row in rows)
    assert woken["interrupt", None] >= 45
    assert woken["thread", thread(ebs, "spinner")["tid"]] <= 3  # as it starts and ends


@needs_tracepoints
def test_a_waker_outside_the_application_is_named(ebs):
    with puppet(ebs, *NO_SAMPLES) as app:
        for _ in range(10):
            tid = app.do("burn 0")["tid"]
            wait_until(lambda: ("obey", "S") in thread_states(tid))
    assert Counter(row["woken_by_tid"] for row in ebs.json("switches"))[os.getpid()] >= 9
    assert [row["tid"] for row in ebs.json("threads")] == [tid]


@needs_tracepoints
def test_a_child_that_ends_wakes_its_parent(ebs):
    script = 'for i in 1 2 3 4 5 6 7 8; do "$0" 0.01 4; done'
    ebs("run", *NO_SAMPLES, "--", "sh", "-c", script, ebs.workload("split"), prefix=ONE_CPU)
    rows = ebs.json("switches", "--thread", "sh", "--min-off", "30ms")
    assert sum(row["woken_by_name"] == "split" for row in rows) >= 7


def test_no_wakers_leaves_their_cells_empty(ebs):
    record(ebs, "--no-wakers", workload="ping_pong", arguments=[100])
    assert {row["woken_by"] for row in ebs.json("switches")} == {None}
    assert {row["runnable_s"] for row in ebs.json("threads")} == {None}
    assert {row["runnable_pct"] for row in ebs.json("timeline")} == {None}


@pytest.mark.skipif(PARANOID < 1, reason="this machine tells everyone what runs next")
def test_without_privilege_the_cells_are_empty_and_a_notice_says_why(user_ebs):
    record(user_ebs, workload="ping_pong", arguments=[100])
    columns = ["next_tid", "next_name", "woken_by", "woken_by_tid"]
    assert {row[column] for row in user_ebs.json("switches") for column in columns} == {None}
    assert "root" in user_ebs("switches").stderr


def test_lost_records_are_unknown_and_not_busy_or_idle(any_ebs):
    """ebs is stopped while the application switches more often than any ring can hold."""
    script = 'echo; read go; "$0" 150000 >/dev/null; echo; read go; sleep 0.2'
    command = ["run", *NO_SAMPLES, "--", "sh", "-c", script, any_ebs.workload("ping_pong")]
    process = any_ebs.start(*command, stdin=-1, prefix=ONE_CPU)
    result = any_ebs.folder / "r000.ebs"
    try:
        for change, state in [(signal.SIGSTOP, "T"), (signal.SIGCONT, "S")]:
            process.stdout.readline()
            wait_until(result.exists)
            size = result.stat().st_size
            process.send_signal(change)
            wait_until(lambda: Path(f"/proc/{process.pid}/stat").read_text().split()[2] == state)
            # ebs has emptied the rings by the time that it writes again.
            wait_until(lambda: state == "T" or result.stat().st_size > size)
            process.stdin.write("\n")
            process.stdin.flush()
    finally:
        process.send_signal(signal.SIGCONT)
        finish(process)

    assert any_ebs.info()["lost"] > 0 and "lost" in any_ebs("threads").stderr
    players = any_ebs.json("threads", "--thread", "ping,pong")
    assert all(row["unknown_s"] > 0.01 for row in players)
    rows = any_ebs.json("timeline", "--by", "cpu", "--cpu", CPUS[0], "--interval", "2ms")
    assert {row["average_pct"] for row in rows if row["unknown_pct"] == 100} == {None}
    assert "?" in any_ebs("timeline", "--by", "cpu", "--draw").stdout
    assert thread(any_ebs, "sleep")["unknown_s"] < 0.2
