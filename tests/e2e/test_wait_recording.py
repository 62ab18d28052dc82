"""What is recorded of waits: blocked threads on attaching, and wakers over a socket."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import finish, needs_root, wait_until

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def start_deadlock(ebs):
    process = ebs.spawn(ebs.workload("deadlock"), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
    wait_until(lambda: all((task / "stat").read_text().split()[2] == "S" for task in tasks))
    return process


def off_cpu_stacks(ebs):
    lines = ebs("export", "--format", "folded", "--event", "off-cpu", "-o", "-").stdout.splitlines()
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in lines]
    return {stack[0]: stack[1:] for stack in stacks}


def test_attaching_takes_the_stacks_of_blocked_threads_and_leaves_them_blocked(any_ebs):
    if not any_ebs.privileged and YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("ptrace is not allowed")
    process = start_deadlock(any_ebs)
    try:
        any_ebs("run", "--pid", process.pid, "--duration", "50ms")
    finally:
        assert not json.loads(finish(process).stdout)["disturbed"]
    stacks = {name: ";".join(stack) for name, stack in off_cpu_stacks(any_ebs).items()}
    assert "go_forward;take_journal;" in stacks["forward"]
    assert "go_backward;take_accounts;" in stacks["backward"]
    assert "stand_by;take_accounts;" in stacks["bystander"]
    assert stacks["deadlock"].startswith("_start;") and ";main;" in stacks["deadlock"]
    assert not any("[truncated]" in stack for stack in stacks.values())


@needs_root
def test_with_switch_stacks_they_have_their_kernel_frames_too(ebs):
    process = start_deadlock(ebs)
    try:
        ebs("run", "--pid", process.pid, "--duration", "50ms", "--switch-stacks")
    finally:
        finish(process)
    stacks = off_cpu_stacks(ebs)
    assert "take_journal" in stacks["forward"] and "futex" in stacks["forward"][-1]


@needs_root
@pytest.mark.parametrize("options", [(), ("--switch-stacks",)])
def test_a_wake_up_over_a_loopback_socket_names_the_sender(ebs, options):
    rounds = 500
    ebs("run", *options, "--", ebs.workload("loopback"), rounds)
    rows = [row for row in ebs.json("switches") if row["woken_by"]]
    wakers = Counter((row["name"], row["woken_by_name"] or row["woken_by"]) for row in rows)
    assert wakers["server", "client"] > 10 * wakers["server", "interrupt"] + rounds / 10
    # Each of the client's sleeps is still ended by a timer.
    assert wakers["client", "interrupt"] >= 0.9 * rounds
