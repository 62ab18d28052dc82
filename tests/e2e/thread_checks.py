"""What the tests of threads and switches share."""

import json
import os
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import TIMEOUT_S, finish

STATES = ["cpu", "waiting", "preempted", "runnable", "outside", "unknown"]


def record(ebs, *options, workload, arguments=(), **how):
    """Records a workload, and returns the truth that it prints."""
    done = ebs("run", *options, "--", ebs.workload(workload), *arguments, **how)
    return json.loads(done.stdout)


def thread(ebs, which, *filters):
    (row,) = ebs.json("threads", "--thread", which, *filters)
    return row


def total(row, unit="s"):
    return sum(row[f"{state}_{unit}"] or 0 for state in STATES)


def thread_states(pid):
    """The name and the kernel's state letter of each of a process's threads."""
    stats = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    return {(fields[1].strip("()"), fields[2]) for fields in stats}


def stolen_s():
    """What the hypervisor has taken from this machine since it started."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Clock:
    """Compares with a thread's own CPU clock, which stops while the hypervisor steals."""

    def __init__(self):
        self.stolen_before_s = stolen_s()

    def stolen_s(self):
        """An upper bound: the kernel tells it in ticks."""
        return stolen_s() - self.stolen_before_s + 0.01

    def check(self, measured_s, truth_s, slack_s=0.002):
        assert measured_s >= 0.98 * truth_s - slack_s
        assert measured_s <= 1.02 * truth_s + slack_s + self.stolen_s()


class Puppet:
    """The workload `obey`, whether ebs launched it or not."""

    def __init__(self, process):
        self.process = process

    def tell(self, order):
        self.process.stdin.write(order + "\n")
        self.process.stdin.flush()

    def do(self, order):
        self.tell(order)
        return json.loads(self.process.stdout.readline())


@contextmanager
def puppet(ebs, *options, launched=True):
    command = [ebs.path, "run", *options, "--"] if launched else []
    process = ebs.spawn(*command, ebs.workload("obey"), stdin=subprocess.PIPE)
    try:
        yield Puppet(process)
    finally:
        finish(process)


@contextmanager
def control(ebs):
    """Gives the value for --control, and a function that sends a line and waits for its answer."""
    ends = []
    for name in ("control", "ack"):
        os.mkfifo(ebs.folder / name)
        os.chmod(ebs.folder / name, 0o666)
        ends.append(os.open(ebs.folder / name, os.O_RDWR))

    def send(line):
        os.write(ends[0], line.encode() + b"\n")
        assert select.select([ends[1]], [], [], TIMEOUT_S)[0], "no answer"
        assert os.read(ends[1], 64).startswith(b"ack")

    try:
        yield "fifo:control,ack", send
    finally:
        for end in ends:
            os.close(end)
