"""What is sampled, and where: launched, attached and system-wide targets, and CPU masks."""

import os
import subprocess

import pytest
from cgroups import Run
from harness import CPUS, PARANOID, finish, needs_root, needs_two_cpus, wait_until

CLOCK = ("--events", "cpu-clock")


def test_a_script_is_followed_into_its_pipeline_and_across_exec(any_ebs):
    split, loop = any_ebs.workload("split"), any_ebs.workload("round_loop")
    any_ebs("run", *CLOCK, "--", "sh", "-c", f"{split} 0.2 2 | cat; exec {loop} 0.2")
    rows = any_ebs.json("report", "--by", "process")
    shares = {row["name"]: row["self_pct"] for row in rows}
    assert shares["split"] == pytest.approx(67, abs=8)
    assert shares["round_loop"] == pytest.approx(33, abs=8)
    assert {"heavy", "medium", "light", "first", "second"} <= set(any_ebs.shares())


def test_attaching_reaches_every_thread_once_while_threads_are_being_born(any_ebs, folder):
    faults = 20
    relay = any_ebs.spawn(any_ebs.workload("relay"), faults, stdin=subprocess.PIPE)
    assert relay.stdout.readline() == "ready\n"
    options = ("--events", "page-faults:period=1", "--stacks", "none")
    with Run(any_ebs, "run", *options, "--pid", relay.pid):
        last = [int(line) for line in finish(relay).stdout.split()]
    rows = any_ebs.json("report", "--by", "thread,function")
    taken = {row["tid"]: row["self"] for row in rows if row["function"] == "touch"}
    assert [taken.get(tid, 0) for tid in last] == [faults] * 300
    assert max(taken.values()) == faults


def test_an_attached_process_brings_its_children_and_is_never_ended(any_ebs):
    shell = any_ebs.spawn("sh", "-c", f"{any_ebs.workload('split')} 60 & echo $!; wait")
    child = int(shell.stdout.readline())
    try:
        any_ebs("run", *CLOCK, "--pid", shell.pid, "--max-samples", 200)
        assert shell.poll() is None
    finally:
        os.kill(child, 9)
        finish(shell)
    assert any_ebs.shares()["heavy"] > 30


def test_an_attached_process_ends_the_activity(ebs, folder):
    reader = ebs.spawn("cat", stdin=subprocess.PIPE)
    run = ebs.start("run", "--pid", reader.pid)
    wait_until(lambda: (folder / "r000.ebs").exists())
    finish(reader)
    finish(run)
    assert ebs.info()["stop_reason"] == "application-exit"


def test_a_missing_process_is_refused(ebs, folder):
    gone = ebs.spawn("true")
    finish(gone)
    assert f"no process {gone.pid}" in ebs("run", "--pid", gone.pid, status=2).stderr
    assert not list(folder.iterdir())


@needs_root
def test_another_users_process_is_refused_with_the_remedy(user_ebs):
    assert "cannot attach" in user_ebs("run", "--pid", os.getpid(), status=2).stderr


def test_with_no_target_whatever_runs_is_sampled(any_ebs):
    busy = any_ebs.spawn(any_ebs.workload("split"), 60)
    try:
        any_ebs("--cpus", ",".join(map(str, CPUS)), "--events", "cycles", "--duration", "0.7")
    finally:
        busy.kill()
        finish(busy, None)
    assert "heavy" in any_ebs.shares("--pid", busy.pid)
    info = any_ebs.info()
    whole_machine = any_ebs.privileged or PARANOID <= 0
    assert info["system_wide"] == whole_machine
    assert any("your own processes" in notice for notice in info["notices"]) != whole_machine


@needs_two_cpus
def test_no_sample_comes_from_outside_the_mask_and_symbols_survive_the_move(any_ebs):
    outside, inside = CPUS[:2]
    orders = f"burn 0.2\npin {inside}\nburn 0.2\npin {outside}\nburn 0.1\n"
    command = ("taskset", "-c", outside, any_ebs.workload("obey"))
    options = (*CLOCK, "--cpus", f"system:{inside}")
    run = any_ebs.start("run", *options, "--", *command, stdin=subprocess.PIPE)
    run.stdin.write(orders)
    finish(run)
    assert list(any_ebs.shares("--by", "cpu", key="cpu")) == [inside]
    assert any_ebs.shares(column="total_pct")["obeying"] > 85
    assert any_ebs.info()["events"][0]["estimated"] == pytest.approx(0.2e9, rel=0.25)


@needs_two_cpus
def test_an_index_is_a_position_among_the_cpus_that_ebs_was_given(ebs):
    options = (*CLOCK, "--cpus", "index:0")
    ebs("run", *options, "--", ebs.workload("split"), 0.1, prefix=("taskset", "-c", CPUS[-1]))
    assert ebs.info()["cpus"] == [CPUS[-1]]
    assert list(ebs.shares("--by", "cpu", key="cpu")) == [CPUS[-1]]


def test_short_processes_are_shown_as_unsampled(ebs):
    script = "i=0; while [ $i -lt 100 ]; do /bin/true; i=$((i + 1)); done"
    ebs("run", "--events", "page-faults:period=503", "--", "sh", "-c", script)
    info = ebs.info()
    (event,) = info["events"]
    assert event["unsampled"] == event["counted"] - event["estimated"] > event["counted"] / 3
    assert any("short thread or process" in notice for notice in info["notices"])


def test_one_thread_is_not_blamed_on_short_threads(ebs):
    ebs("run", "--events", "page-faults:period=1000003", "--", ebs.workload("napper"), 5)
    assert any("the run was too short" in notice for notice in ebs.info()["notices"])


@pytest.mark.skipif(PARANOID < 2, reason="this kernel shows its own code to everyone")
def test_kernel_time_that_a_user_may_not_see_is_shown(user_ebs):
    user_ebs("run", *CLOCK, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    info = user_ebs.info()
    (event,) = info["events"]
    assert not event["kernel"] and event["unsampled"] > event["counted"] / 2
    assert any("in the kernel, which no sample covers" in notice for notice in info["notices"])


@pytest.mark.skipif(PARANOID < 1, reason="this kernel lets everyone sample the machine")
@pytest.mark.parametrize("asked", [("--system-wide",), ("--switch-stacks", "--", "true")])
def test_strict_refuses_to_leave_out_what_was_asked_for(user_ebs, folder, asked):
    if "--switch-stacks" in asked and PARANOID < 2:
        pytest.skip("this kernel lets everyone take stacks at switches")
    user_ebs("run", *CLOCK, "--strict", *asked, status=2)
    assert not list(folder.iterdir())
