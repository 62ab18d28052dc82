"""Cgroups of the tests' own, and processes that take page faults on order."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import IS_ROOT, finish, wait_until

MOUNTS = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
ROOTS = [Path(row[1]) for row in MOUNTS if row[2] == "cgroup" and "perf_event" in row[3]] + [
    Path(row[1]) for row in MOUNTS if row[2] == "cgroup2"
]
EVERY_FAULT = ("--events", "page-faults:period=1", "--stacks", "fp")


class Cgroup:
    def __init__(self, folder):
        self.folder = folder
        self.path = "/" + str(folder.relative_to(ROOTS[0]))

    def child(self, name):
        (self.folder / name).mkdir()
        return Cgroup(self.folder / name)

    def take(self, process):
        (self.folder / "cgroup.procs").write_text(str(process.pid))

    def prefix(self):
        """Put before a command, this starts it in the cgroup."""
        return ("sh", "-c", 'echo $$ >"$0" && exec "$@"', self.folder / "cgroup.procs")

    def remove(self):
        """Ends what the test has left in it."""
        for below in self.folder.iterdir():
            if below.is_dir():
                Cgroup(below).remove()

        def removed():
            with contextlib.suppress(OSError):
                for pid in (self.folder / "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
                self.folder.rmdir()
            return not self.folder.exists()

        wait_until(removed)


@pytest.fixture
def cgroup():
    if not IS_ROOT or not ROOTS or not os.access(ROOTS[0], os.W_OK):
        pytest.skip("needs root, and leave to make cgroups")
    made = Cgroup(Path(tempfile.mkdtemp(prefix="ebs-test-", dir=ROOTS[0])))
    made.folder.chmod(0o755)
    yield made
    made.remove()


class Member:
    """tests/workloads/member.c, ready for orders."""

    def __init__(self, ebs, *command, **options):
        command = command or [ebs.workload("member")]
        self.process = ebs.spawn(*command, stdin=subprocess.PIPE, **options)
        self.pid = self.process.pid
        self.worker = self("worker 0")

    def __call__(self, order):
        self.process.stdin.write(f"{order}\n")
        self.process.stdin.flush()
        return int(self.process.stdout.readline())

    def end(self):
        finish(self.process)


class Run:
    """`ebs run` or `ebs stat`, from when it has started until the block ends."""

    def __init__(self, ebs, *arguments):
        orders, self.orders = os.pipe()
        self.answers, answers = os.pipe()
        for end in (orders, answers):
            os.fchmod(end, 0o666)
        control = ("--duration", "none", "--control", f"fd:{orders},{answers}")
        self.process = ebs.start(*arguments, *control, pass_fds=(orders, answers))
        os.close(orders)
        os.close(answers)

    def order(self, line):
        os.write(self.orders, f"{line}\n".encode())
        assert os.read(self.answers, 16).startswith(b"ack"), finish(self.process, None).stderr

    def __enter__(self):
        self.order("ping")
        # A child born within 20 ms gets events anew, and what it does meanwhile is not exact.
        time.sleep(0.025)
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.stderr = finish(self.process, None).stderr
        os.close(self.orders)
        os.close(self.answers)


def faults_by(ebs, key, column=None):
    """How many of the ordered faults each value of the key has."""
    faults = {}
    for row in ebs.json("report", "--by", f"{key},function"):
        if row["function"] == "touch":
            faults[row[column or key]] = faults.get(row[column or key], 0) + row["self"]
    return faults
